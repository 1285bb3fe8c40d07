{ /etc/hosts and /etc/resolv.conf, from the launch options and the interface's addresses. }
unit Kernel.Net.Socket.Resolver;

{%link-when unit sockets}
{$include kernel.inc}

interface

implementation

uses
  Kernel.Boot.Launch, Kernel.Fs.Synthetic, Kernel.Net.Addresses, Kernel.Net.PerCore.Interfaces;

const
  NewLine: PChar = LineEnding;
  DefaultLeastDots = 1;

var
  { A name with fewer dots is tried in the search list first. }
  LeastDots: Int64;

{ The option's value is NAME:ADDRESS. }
procedure AddHost(var Text: TGeneratedText; Entry: PChar);
var
  Colon: SizeInt;
begin
  Colon := IndexByte(Entry^, StrLen(Entry), Ord(':'));
  if Colon <= 0 then
    Exit;
  Text.Add(Entry + Colon + 1);
  Text.Add(PChar(' '));
  Text.AddBytes(PByte(Entry), Colon);
  Text.Add(NewLine);
end;

procedure GenerateHosts(var Text: TGeneratedText);
var
  Index: Integer;
  Own: TIpAddress;
begin
  Text.Add('127.0.0.1 localhost' + LineEnding);
  Index := 0;
  while Option('anoa.hosts', Index) <> nil do
  begin
    AddHost(Text, Option('anoa.hosts', Index));
    Inc(Index);
  end;
  WaitForAddress;
  Own := InterfaceAddresses.Address;
  if Own = AnyAddress then
    Own := LoopbackAddress;
  Text.Add(IpAddressText(Own) + ' ');
  Text.Add(HostName);
  Text.Add(NewLine);
end;

{ Servers that are given as options replace those of the interface. }
procedure AddNameServers(var Text: TGeneratedText);
const
  Keyword = 'nameserver ';
var
  Index: Integer;
  Server: TIpAddress;
begin
  Index := 0;
  while Option('anoa.dns', Index) <> nil do
  begin
    Text.Add(Keyword);
    Text.Add(Option('anoa.dns', Index));
    Text.Add(NewLine);
    Inc(Index);
  end;
  if Index > 0 then
    Exit;
  WaitForAddress;
  for Server in InterfaceAddresses.NameServers do
    if Server <> AnyAddress then
      Text.Add(Keyword + IpAddressText(Server) + LineEnding);
end;

{ The option's domains are separated by commas. Free Pascal's netdb finds its keywords anywhere in a line, so those in a
  name get a capital letter, which means nothing to DNS. }
procedure AddSearchList(var Text: TGeneratedText; Domains: PChar);
var
  Character: Char;
begin
  Text.Add(ShortString('search '));
  while Domains^ <> #0 do
  begin
    Character := Domains^;
    if Character in [#1..' ', ','] then
      Character := ' '
    else if (CompareChar0(Domains^, 'domain', 6) = 0) or (CompareChar0(Domains^, 'nameserver', 10) = 0) then
      Character := UpCase(Character);
    Text.AddBytes(@Character, 1);
    Inc(Domains);
  end;
  Text.Add(NewLine);
end;

procedure GenerateResolverSettings(var Text: TGeneratedText);
var
  Digits: string;
begin
  AddNameServers(Text);
  if Option('anoa.search') <> nil then
    AddSearchList(Text, Option('anoa.search'));
  if LeastDots <> DefaultLeastDots then
  begin
    Str(LeastDots, Digits);
    Text.Add('options ndots:' + Digits + LineEnding);
  end;
end;

initialization
  LeastDots := NumericOption('anoa.ndots', DefaultLeastDots);
  RegisterSyntheticFile('/etc/hosts', @GenerateHosts);
  RegisterSyntheticFile('/etc/resolv.conf', @GenerateResolverSettings);
end.
