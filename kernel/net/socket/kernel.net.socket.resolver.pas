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
procedure GenerateResolverSettings(var Text: TGeneratedText);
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

initialization
  RegisterSyntheticFile('/etc/hosts', @GenerateHosts);
  RegisterSyntheticFile('/etc/resolv.conf', @GenerateResolverSettings);
end.
