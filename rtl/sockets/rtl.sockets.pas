{ The system calls of BSD sockets, for TCP and UDP over IPv4. }
unit Rtl.Sockets;

{%link-when unit sockets}
{$include anoa.inc}

interface

implementation

uses
  Sockets, Syscall, Kernel.Fs.Descriptors, Kernel.Fs.OpenFiles, Kernel.Fs.Outcomes, Kernel.Net.Addresses,
  Kernel.Service.Farewell, Kernel.Sockets.Base, Kernel.Sockets.Tcp, Kernel.Sockets.Udp,
  Rtl.Descriptors, Rtl.Sockets.Options, Rtl.SystemCalls;

type
  TSocketCall = function(Socket: PSocket; const Arguments: TCallArguments): TOutcome;

{ Holds the socket of the first argument for as long as the call takes. }
function WithSocket(Call: TSocketCall; const Arguments: TCallArguments): PtrInt;
var
  OpenFile: POpenFile;
begin
  OpenFile := AcquireFile(LongInt(Arguments[0]));
  if OpenFile = nil then
    Exit(BadDescriptor);
  Result := NotASocket;
  if OpenFile^.Kind = SocketFile then
    Result := Call(PSocket(OpenFile), Arguments);
  OpenFile^.Release;
end;

function ImportAddress(Address, Size: PtrInt; out Endpoint: TEndpoint): TOutcome;
var
  Linux: PInetSockAddr absolute Address;
begin
  if Linux = nil then
    Exit(BadAddress);
  if LongInt(Size) < SizeOf(TInetSockAddr) then
    Exit(InvalidArgument);
  if Linux^.sin_family <> AF_INET then
    Exit(UnsupportedFamily);
  Endpoint := IpEndpoint(BEtoN(Linux^.sin_addr.s_addr), BEtoN(Linux^.sin_port));
  Result := Done;
end;

{ As on Linux, a peer at 0.0.0.0 is this machine. }
function ImportPeer(Address, Size: PtrInt; out Peer: TEndpoint): TOutcome;
begin
  Result := ImportAddress(Address, Size, Peer);
  if (Result = Done) and (Peer.Address = AnyAddress) then
    Peer.Address := LoopbackAddress;
end;

{ A peer over vsock has no IP address, and shows as 0.0.0.0. }
function ExportAddress(const Endpoint: TEndpoint; Address, Size: PtrInt): TOutcome;
var
  Linux: TInetSockAddr;
begin
  Linux := Default(TInetSockAddr);
  Linux.sin_family := AF_INET;
  Linux.sin_port := NtoBE(Word(Endpoint.Port));
  if Endpoint.Family = Ipv4Family then
    Linux.sin_addr.s_addr := NtoBE(Endpoint.Address);
  Result := ExportValue(Linux, SizeOf(Linux), Address, Size);
end;

function ImportFlags(Flags: PtrInt; out Options: TTransferOptions): TOutcome;
const
  Bits: array[TTransferOption] of LongInt = (MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL, MSG_TRUNC);
var
  Option: TTransferOption;
begin
  Options := [];
  for Option in TTransferOption do
    if Flags and Bits[Option] <> 0 then
      Include(Options, Option);
  Result := Done;
  if Flags and MSG_OOB <> 0 then
    Result := UnsupportedOperation;
end;

function CallSocket(const Arguments: TCallArguments): PtrInt;
const
  { The other bits of the type are open's flags. }
  TypeMask = 15;
var
  Kind, Protocol: LongInt;
  Socket: PSocket;
begin
  Kind := Arguments[1] and TypeMask;
  Protocol := LongInt(Arguments[2]);
  if LongInt(Arguments[0]) <> AF_INET then
    Exit(UnsupportedFamily);
  if (Kind = SOCK_STREAM) and ((Protocol = 0) or (Protocol = IPPROTO_TCP)) then
    Socket := NewTcpSocket
  else if (Kind = SOCK_DGRAM) and ((Protocol = 0) or (Protocol = IPPROTO_UDP)) then
    Socket := NewUdpSocket
  else
    Exit(UnsupportedProtocol);
  if Socket = nil then
    Exit(NoBuffers);
  Socket^.Modes := Socket^.Modes + ModesOf(LongInt(Arguments[1])) * [NonBlocking];
  Result := AddDescriptor(Socket);
end;

function Bind(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
var
  Endpoint: TEndpoint;
begin
  Result := ImportAddress(Arguments[1], Arguments[2], Endpoint);
  if Result = Done then
    Result := Socket^.Bind(Endpoint);
end;

function Connect(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
var
  Peer: TEndpoint;
begin
  Result := ImportPeer(Arguments[1], Arguments[2], Peer);
  if Result = Done then
    Result := Socket^.Connect(Peer);
end;

function Listen(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
begin
  if not Socket^.IsStream then
    Exit(UnsupportedOperation);
  Result := PTcpSocket(Socket)^.Listen(LongInt(Arguments[1]));
end;

function Accept(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
var
  Accepted: PTcpSocket;
begin
  if not Socket^.IsStream then
    Exit(UnsupportedOperation);
  Result := PTcpSocket(Socket)^.Accept(Accepted);
  if Result <> Done then
    Exit;
  ExportAddress(Accepted^.Remote, Arguments[1], Arguments[2]);
  Result := AddDescriptor(Accepted);
end;

function SendTo(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
var
  Options: TTransferOptions;
  Peer: TEndpoint;
  Target: PEndpoint;
begin
  Target := nil;
  Result := ImportFlags(Arguments[3], Options);
  if Result = Done then
    Result := CheckTransfer(Socket, ForWriting, Pointer(Arguments[1]), Arguments[2]);
  if (Result = Done) and (Arguments[4] <> 0) then
  begin
    Target := @Peer;
    Result := ImportPeer(Arguments[4], Arguments[5], Peer);
  end;
  if Result = Done then
    Result := Socket^.Send(PByte(Arguments[1]), Arguments[2], Options, Target);
end;

function ReceiveFrom(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
var
  Options: TTransferOptions;
  Sender: TEndpoint;
begin
  Result := ImportFlags(Arguments[3], Options);
  if Result = Done then
    Result := CheckTransfer(Socket, ForReading, Pointer(Arguments[1]), Arguments[2]);
  if Result <> Done then
    Exit;
  Result := Socket^.Receive(PByte(Arguments[1]), Arguments[2], Options, Sender);
  if Result >= 0 then
    ExportAddress(Sender, Arguments[4], Arguments[5]);
end;

function Shutdown(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
begin
  case LongInt(Arguments[1]) of
    SHUT_RD: Result := Socket^.Shutdown([Receiving]);
    SHUT_WR: Result := Socket^.Shutdown([Sending]);
    SHUT_RDWR: Result := Socket^.Shutdown([Receiving, Sending]);
  else
    Result := InvalidArgument;
  end;
end;

function GetOwnName(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
begin
  Result := ExportAddress(Socket^.Local, Arguments[1], Arguments[2]);
end;

function GetPeerName(Socket: PSocket; const Arguments: TCallArguments): TOutcome;
begin
  if Socket^.Remote.Port = 0 then
    Exit(NotConnected);
  Result := ExportAddress(Socket^.Remote, Arguments[1], Arguments[2]);
end;

function CallBind(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@Bind, Arguments);
end;

function CallConnect(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@Connect, Arguments);
end;

function CallListen(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@Listen, Arguments);
end;

function CallAccept(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@Accept, Arguments);
end;

function CallSendTo(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@SendTo, Arguments);
end;

function CallReceiveFrom(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@ReceiveFrom, Arguments);
end;

function CallShutdown(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@Shutdown, Arguments);
end;

function CallGetOwnName(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@GetOwnName, Arguments);
end;

function CallGetPeerName(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@GetPeerName, Arguments);
end;

function CallSetOption(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@SetOption, Arguments);
end;

function CallGetOption(const Arguments: TCallArguments): PtrInt;
begin
  Result := WithSocket(@GetOption, Arguments);
end;

{ What was sent on a socket that the program left open still reaches the peer, as after a process's end. }
procedure CloseSockets;
var
  Descriptor: LongInt;
  OpenFile: POpenFile;
begin
  for Descriptor := 0 to MaxDescriptors - 1 do
  begin
    OpenFile := AcquireFile(Descriptor);
    if OpenFile = nil then
      Continue;
    if OpenFile^.Kind = SocketFile then
      CloseDescriptor(Descriptor);
    OpenFile^.Release;
  end;
end;

initialization
  RegisterSystemCall(syscall_nr_socket, @CallSocket);
  RegisterSystemCall(syscall_nr_bind, @CallBind);
  RegisterSystemCall(syscall_nr_connect, @CallConnect);
  RegisterSystemCall(syscall_nr_listen, @CallListen);
  RegisterSystemCall(syscall_nr_accept, @CallAccept);
  RegisterSystemCall(syscall_nr_sendto, @CallSendTo);
  RegisterSystemCall(syscall_nr_recvfrom, @CallReceiveFrom);
  RegisterSystemCall(syscall_nr_shutdown, @CallShutdown);
  RegisterSystemCall(syscall_nr_getsockname, @CallGetOwnName);
  RegisterSystemCall(syscall_nr_getpeername, @CallGetPeerName);
  RegisterSystemCall(syscall_nr_setsockopt, @CallSetOption);
  RegisterSystemCall(syscall_nr_getsockopt, @CallGetOption);
finalization
  CloseSockets;
end.
