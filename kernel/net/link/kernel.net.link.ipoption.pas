{ Linux's way of giving an interface its addresses on the command line. }
unit Kernel.Net.Link.IpOption;

{$include kernel.inc}

interface

uses
  Kernel.Net.Link.Interfaces;

type
  TIpOption = (UseDhcp, UseStaticAddress, UseNoAddress, InvalidIpOption);

{ Reads the value of ip=ADDRESS:SERVER:GATEWAY:MASK:HOSTNAME:DEVICE:AUTOCONF:DNS0:DNS1, or ip=AUTOCONF. }
function ParseIpOption(const Text: string; out Addresses: TInterfaceAddresses): TIpOption;

implementation

uses
  Kernel.Net.Addresses;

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

function ParseIpOption(const Text: string; out Addresses: TInterfaceAddresses): TIpOption;
begin
  Addresses := Default(TInterfaceAddresses);
  Result := ParseMethod(Text);
  if Result <> InvalidIpOption then
    Exit;
  if not (ParseField(Text, AddressField, Addresses.Address) and ParseField(Text, GatewayField, Addresses.Gateway)
    and ParseField(Text, MaskField, Addresses.Mask) and ParseField(Text, FirstDnsField, Addresses.NameServers[0])
    and ParseField(Text, SecondDnsField, Addresses.NameServers[1])) then
    Exit;
  if Addresses.Address = AnyAddress then
    Exit(ParseMethod(FieldOf(Text, MethodField)));
  if Addresses.Mask = AnyAddress then
    Addresses.Mask := ClassMask(Addresses.Address);
  Result := UseStaticAddress;
end;

end.
