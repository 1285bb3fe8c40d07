{ Addresses, their text form, and the reasons for which a network operation fails. }
unit Kernel.Net.Addresses;

{$include kernel.inc}

interface

type
  { In the processor's byte order: 127.0.0.1 is $7F000001. }
  TIpAddress = DWord;
  TMacAddress = array[0..5] of Byte;
  TAddressFamily = (Ipv4Family, VsockFamily);

  { One end of a conversation. For vsock, Address is the context identifier. }
  TEndpoint = record
    Family: TAddressFamily;
    Address: DWord;
    Port: DWord;
  end;

  TNetError = (NoNetError, ConnectionRefused, ConnectionReset, ConnectionTimedOut, HostUnreachable,
    NetworkUnreachable, PortInUse, NoFreePort, OutOfNetMemory, DatagramTooLong);

const
  AnyAddress = TIpAddress(0);
  LoopbackAddress = TIpAddress($7F000001);
  BroadcastAddress = TIpAddress($FFFFFFFF);
  BroadcastMac: TMacAddress = ($FF, $FF, $FF, $FF, $FF, $FF);

function IpEndpoint(Address: TIpAddress; Port: Word): TEndpoint; inline;
function IsLoopback(Address: TIpAddress): Boolean; inline;
{ Whether one other machine could have this address: not 0/8, loopback, multicast or broadcast. }
function IsUnicast(Address: TIpAddress): Boolean; inline;
function IpAddressText(Address: TIpAddress): string;
{ Accepts exactly four decimal numbers with dots between them. }
function ParseIpAddress(const Text: string; out Address: TIpAddress): Boolean;
function NetErrorText(Error: TNetError): PChar;

implementation

function IpEndpoint(Address: TIpAddress; Port: Word): TEndpoint;
begin
  Result.Family := Ipv4Family;
  Result.Address := Address;
  Result.Port := Port;
end;

function IsLoopback(Address: TIpAddress): Boolean;
begin
  Result := Address shr 24 = LoopbackAddress shr 24;
end;

function IsUnicast(Address: TIpAddress): Boolean;
begin
  Result := (Address >= $01000000) and (Address < $E0000000) and not IsLoopback(Address);
end;

function IpAddressText(Address: TIpAddress): string;
var
  Index: Integer;
  Part: string[3];
begin
  Result := '';
  for Index := 3 downto 0 do
  begin
    Str((Address shr (8 * Index)) and $FF, Part);
    Result := Result + Part;
    if Index > 0 then
      Result := Result + '.';
  end;
end;

function ParseIpAddress(const Text: string; out Address: TIpAddress): Boolean;
var
  Index, Dots, Digits, Part: Integer;
begin
  Address := AnyAddress;
  Dots := 0;
  Digits := 0;
  Part := 0;
  for Index := 1 to Length(Text) do
    if Text[Index] in ['0'..'9'] then
    begin
      Part := 10 * Part + Ord(Text[Index]) - Ord('0');
      Inc(Digits);
      if (Part > 255) or (Digits > 3) then
        Exit(False);
    end
    else if (Text[Index] = '.') and (Digits > 0) and (Dots < 3) then
    begin
      Address := Address shl 8 or DWord(Part);
      Inc(Dots);
      Digits := 0;
      Part := 0;
    end
    else
      Exit(False);
  Address := Address shl 8 or DWord(Part);
  Result := (Dots = 3) and (Digits > 0);
end;

function NetErrorText(Error: TNetError): PChar;
const
  Texts: array[TNetError] of PChar = ('no error', 'connection refused', 'connection reset by the peer',
    'connection timed out', 'host unreachable', 'network unreachable', 'port in use', 'no free port',
    'out of memory', 'datagram too long');
begin
  Result := Texts[Error];
end;

end.
