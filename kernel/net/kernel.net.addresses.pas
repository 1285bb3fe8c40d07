{ Addresses and their text form. Only this unit knows what an IP address is made of: the others copy, compare and hash
  one, and the code of IPv4's headers converts it with FromIpv4 and ToIpv4. }
unit Kernel.Net.Addresses;

{$include kernel.inc}

interface

type
  { All zeroes is AnyAddress. }
  TIpAddress = record
  private
    { In network byte order. }
    FBits: DWord;
  public
    class operator =(A, B: TIpAddress): Boolean; inline;
  end;

  { The four bytes of an IPv4 address, as they lie in a header. }
  TIpv4Field = type DWord;

  TMacAddress = array[0..5] of Byte;

  { Names a machine for vsock; the host is 2. }
  TContextId = type DWord;

  TAddressFamily = (IpFamily, VsockFamily);

  { One end of a conversation. Of Address and Cid, the one that its family does not use is all zeroes. }
  TEndpoint = record
    Family: TAddressFamily;
    Address: TIpAddress;
    Cid: TContextId;
    Port: DWord;
  end;

const
  AnyAddress: TIpAddress = (FBits: 0);
  LoopbackAddress: TIpAddress = (FBits: $0100007F);
  BroadcastAddress: TIpAddress = (FBits: $FFFFFFFF);
  BroadcastMac: TMacAddress = ($FF, $FF, $FF, $FF, $FF, $FF);

function IpEndpoint(Address: TIpAddress; Port: Word): TEndpoint; inline;
function VsockEndpoint(Cid: TContextId; Port: DWord): TEndpoint;

function IsLoopback(Address: TIpAddress): Boolean; inline;
{ Whether one other machine could have this address: not 0/8, loopback, multicast or broadcast. }
function IsUnicast(Address: TIpAddress): Boolean; inline;
function InSameSubnet(A, B, Mask: TIpAddress): Boolean; inline;
{ Whether Other reaches everyone in the subnet of Own. }
function IsSubnetBroadcast(Other, Own, Mask: TIpAddress): Boolean;
{ The mask of the address's historical class, for when none is given. }
function ClassMask(Address: TIpAddress): TIpAddress;
{ For tables: the addresses of a subnet differ in its low bits. It is no secret. }
function HashOf(Address: TIpAddress): DWord; inline;

function IpAddressText(Address: TIpAddress): string;
{ Accepts exactly four decimal numbers with dots between them. }
function ParseIpAddress(const Text: string; out Address: TIpAddress): Boolean;

function FromIpv4(Field: TIpv4Field): TIpAddress; inline;
function ToIpv4(Address: TIpAddress): TIpv4Field; inline;

implementation

type
  TOctets = array[0..3] of Byte;

class operator TIpAddress.=(A, B: TIpAddress): Boolean;
begin
  Result := A.FBits = B.FBits;
end;

function FromIpv4(Field: TIpv4Field): TIpAddress;
begin
  Result.FBits := Field;
end;

function ToIpv4(Address: TIpAddress): TIpv4Field;
begin
  Result := Address.FBits;
end;

function IpEndpoint(Address: TIpAddress; Port: Word): TEndpoint;
begin
  Result.Family := IpFamily;
  Result.Address := Address;
  Result.Cid := 0;
  Result.Port := Port;
end;

function VsockEndpoint(Cid: TContextId; Port: DWord): TEndpoint;
begin
  Result.Family := VsockFamily;
  Result.Address := AnyAddress;
  Result.Cid := Cid;
  Result.Port := Port;
end;

function IsLoopback(Address: TIpAddress): Boolean;
begin
  Result := Byte(Address.FBits) = 127;
end;

function IsUnicast(Address: TIpAddress): Boolean;
begin
  Result := Byte(Address.FBits) in [1..126, 128..223];
end;

function InSameSubnet(A, B, Mask: TIpAddress): Boolean;
begin
  Result := (A.FBits xor B.FBits) and Mask.FBits = 0;
end;

{ Subnets of one or two addresses have no broadcast address (RFC 3021). }
function IsSubnetBroadcast(Other, Own, Mask: TIpAddress): Boolean;
begin
  Result := (TOctets(Mask)[3] and 2 = 0) and (Other.FBits = Own.FBits or not Mask.FBits);
end;

function ClassMask(Address: TIpAddress): TIpAddress;
begin
  case TOctets(Address)[0] of
    0..127: Result.FBits := $000000FF;
    128..191: Result.FBits := $0000FFFF;
  else
    Result.FBits := $00FFFFFF;
  end;
end;

{ No two addresses give the same number. Its low byte mixes their last two octets. }
function HashOf(Address: TIpAddress): DWord;
begin
  Result := RolDWord(Address.FBits xor DWord(Address.FBits shl 8), 8);
end;

function IpAddressText(Address: TIpAddress): string;
var
  Octet: Byte;
  Digits: string[3];
begin
  Result := '';
  for Octet in TOctets(Address) do
  begin
    Str(Octet, Digits);
    if Result <> '' then
      Result := Result + '.';
    Result := Result + Digits;
  end;
end;

function ParseIpAddress(const Text: string; out Address: TIpAddress): Boolean;
var
  Index, Dots, Digits, Octet: Integer;
begin
  Address := AnyAddress;
  Dots := 0;
  Digits := 0;
  for Index := 1 to Length(Text) do
    if Text[Index] in ['0'..'9'] then
    begin
      Octet := 10 * TOctets(Address)[Dots] + Ord(Text[Index]) - Ord('0');
      Inc(Digits);
      if (Octet > 255) or (Digits > 3) then
        Exit(False);
      TOctets(Address)[Dots] := Octet;
    end
    else if (Text[Index] = '.') and (Digits > 0) and (Dots < 3) then
    begin
      Inc(Dots);
      Digits := 0;
    end
    else
      Exit(False);
  Result := (Dots = 3) and (Digits > 0);
end;

end.
