{ struct sockaddr in both directions, and the buffers with a length in which socket calls give values back. }
unit Kernel.Linux.Sockets.Addresses;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Net.Addresses;

const
  AF_UNSPEC = 0;
  AF_UNIX = 1;
  AF_INET = 2;

type
  { The program's buffer, and its socklen_t, which says how much fits and afterwards how long the value is. A call
    checks it first and fills it last, so that a bad one costs no connection, datagram or pending error. }
  TValueBuffer = record
  private
    FTarget, FLength: Pointer;
    FRoom, FSize: LongInt;
  public
    function Check(Target, Length: Pointer; ValueSize: LongInt): TResult;
    { Copies as much of the value as fits. }
    function Fill(const Value): TResult;
  end;

  TAddressBuffer = record
  private
    FBuffer: TValueBuffer;
    FIsWanted: Boolean;
  public
    function Check(Target, Length: Pointer): TResult;
    { The same where a nil target means that the program does not want the address. }
    function CheckIfWanted(Target, Length: Pointer): TResult;
    function Fill(const Endpoint: TEndpoint): TResult;
  end;

{ AF_UNSPEC, with which connect undoes a connection. }
function IsNoAddress(Source: Pointer; Size: LongInt): Boolean;
function CopyInAddress(out Endpoint: TEndpoint; Source: Pointer; Size: LongInt): TResult;
{ As on Linux, a peer at 0.0.0.0 is this machine. }
function CopyInPeer(out Peer: TEndpoint; Source: Pointer; Size: LongInt): TResult;

implementation

uses
  Kernel.Base.Sizes, Kernel.Linux.Abi, Kernel.Mem.Vm.Access, Kernel.Net.Buffer.Wire;

type
  { struct sockaddr_in }
  TIpv4SocketAddress = record
    Family, Port: Word;
    Address: TIpv4Field;
    Padding: QWord;
  end;

  { struct sockaddr_storage }
  TSocketAddress = record
    case Boolean of
      False: (Ipv4: TIpv4SocketAddress);
      True: (Bytes: array[1..128] of Byte);
  end;

function TValueBuffer.Check(Target, Length: Pointer; ValueSize: LongInt): TResult;
begin
  if not CopyIn(FRoom, Length, SizeOf(FRoom)) then
    Exit(-EFAULT);
  if FRoom < 0 then
    Exit(-EINVAL);
  FTarget := Target;
  FLength := Length;
  FSize := ValueSize;
  FRoom := Min(FRoom, ValueSize);
  Result := FaultUnless(CanCopyOut(Target, FRoom) and CanCopyOut(Length, SizeOf(FSize)));
end;

function TValueBuffer.Fill(const Value): TResult;
begin
  Result := FaultUnless(CopyOut(FTarget, Value, FRoom) and CopyOut(FLength, FSize, SizeOf(FSize)));
end;

function TAddressBuffer.Check(Target, Length: Pointer): TResult;
begin
  FIsWanted := True;
  Result := FBuffer.Check(Target, Length, SizeOf(TIpv4SocketAddress));
end;

function TAddressBuffer.CheckIfWanted(Target, Length: Pointer): TResult;
begin
  FIsWanted := False;
  Result := Success;
  if Target <> nil then
    Result := Check(Target, Length);
end;

{ A peer over vsock has no IP address, and shows as 0.0.0.0. }
function TAddressBuffer.Fill(const Endpoint: TEndpoint): TResult;
var
  Linux: TIpv4SocketAddress;
begin
  if not FIsWanted then
    Exit(Success);
  Linux.Family := AF_INET;
  Linux.Port := Swap16(Word(Endpoint.Port));
  Linux.Address := ToIpv4(Endpoint.Address);
  Linux.Padding := 0;
  Result := FBuffer.Fill(Linux);
end;

function IsNoAddress(Source: Pointer; Size: LongInt): Boolean;
var
  Linux: TSocketAddress;
begin
  Result := (Size >= SizeOf(Linux.Ipv4.Family)) and (Size <= SizeOf(Linux)) and CopyIn(Linux, Source, Size) and
    (Linux.Ipv4.Family = AF_UNSPEC);
end;

function CopyInAddress(out Endpoint: TEndpoint; Source: Pointer; Size: LongInt): TResult;
var
  Linux: TSocketAddress;
begin
  if (Size < 0) or (Size > SizeOf(Linux)) then
    Exit(-EINVAL);
  if not CopyIn(Linux, Source, Size) then
    Exit(-EFAULT);
  if Size < SizeOf(Linux.Ipv4) then
    Exit(-EINVAL);
  if Linux.Ipv4.Family <> AF_INET then
    Exit(-EAFNOSUPPORT);
  Endpoint := IpEndpoint(FromIpv4(Linux.Ipv4.Address), Swap16(Linux.Ipv4.Port));
  Result := Success;
end;

function CopyInPeer(out Peer: TEndpoint; Source: Pointer; Size: LongInt): TResult;
begin
  Result := CopyInAddress(Peer, Source, Size);
  if (Result = Success) and (Peer.Address = AnyAddress) then
    Peer.Address := LoopbackAddress;
end;

end.
