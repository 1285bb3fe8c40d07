{ The addresses of the network interface, and Linux's way of giving them on the command line. }
unit Kernel.Net.Link.Interfaces;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses;

type
  { AnyAddress stands for none. }
  TInterfaceAddresses = record
    Address, Mask, Gateway: TIpAddress;
    NameServers: array[0..1] of TIpAddress;
    function IsOnLink(Other: TIpAddress): Boolean; inline;
    function IsBroadcast(Other: TIpAddress): Boolean;
  end;

  TIpOption = (UseDhcp, UseStaticAddress, UseNoAddress, InvalidIpOption);

{ Reads the value of ip=ADDRESS:SERVER:GATEWAY:MASK:HOSTNAME:DEVICE:AUTOCONF:DNS0:DNS1, or ip=AUTOCONF. }
function ParseIpOption(const Text: string; out Settings: TInterfaceAddresses): TIpOption;

implementation

function TInterfaceAddresses.IsOnLink(Other: TIpAddress): Boolean;
begin
  Result := InSameSubnet(Other, Address, Mask);
end;

function TInterfaceAddresses.IsBroadcast(Other: TIpAddress): Boolean;
begin
  Result := (Other = BroadcastAddress) or IsSubnetBroadcast(Other, Address, Mask);
end;

type
  TField = (AddressField, ServerField, GatewayField, MaskField, HostnameField, DeviceField, MethodField,
    FirstDnsField, SecondDnsField);

function FieldOf(const Text: string; Field: TField): string;
var
  Index, Colons: Integer;
begin
  Result := '';
  Colons := 0;
  for Index := 1 to Length(Text) do
    if Text[Index] = ':' then
      Inc(Colons)
    else if Colons = Ord(Field) then
      Result := Result + Text[Index];
end;

function ParseField(const Text: string; Field: TField; out Address: TIpAddress): Boolean;
begin
  Result := ParseIpAddress(FieldOf(Text, Field), Address) or (FieldOf(Text, Field) = '');
end;

function ParseMethod(const Method: string): TIpOption;
begin
  if (Method = '') or (Method = 'dhcp') or (Method = 'on') or (Method = 'any') then
    Result := UseDhcp
  else if (Method = 'off') or (Method = 'none') then
    Result := UseNoAddress
  else
    Result := InvalidIpOption;
end;

function ParseIpOption(const Text: string; out Settings: TInterfaceAddresses): TIpOption;
begin
  Settings := Default(TInterfaceAddresses);
  Result := ParseMethod(Text);
  if Result <> InvalidIpOption then
    Exit;
  if not (ParseField(Text, AddressField, Settings.Address) and ParseField(Text, GatewayField, Settings.Gateway)
    and ParseField(Text, MaskField, Settings.Mask) and ParseField(Text, FirstDnsField, Settings.NameServers[0])
    and ParseField(Text, SecondDnsField, Settings.NameServers[1])) then
    Exit;
  if Settings.Address = AnyAddress then
    Exit(ParseMethod(FieldOf(Text, MethodField)));
  if Settings.Mask = AnyAddress then
    Settings.Mask := ClassMask(Settings.Address);
  Result := UseStaticAddress;
end;

end.
