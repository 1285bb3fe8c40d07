{ The system calls of BSD sockets, for TCP and UDP over IPv4. }
unit Rtl.Sockets;

{%link-when unit sockets}
{$include anoa.inc}

interface

implementation

uses
  Sockets, Syscall, Kernel.Base.Errno, Kernel.Event.Linger, Kernel.Net.Addresses, Kernel.Net.Socket.Base,
  Kernel.Net.Socket.Tcp, Kernel.Net.Socket.Udp, Kernel.Process.Descriptors, Kernel.Process.Files, Rtl.Descriptors,
  Rtl.Sockets.Options, Rtl.SystemCalls;

type
  TSocketCall = function(Socket: PSocket; const Arguments: TCallArguments): TResult;

{ Holds the socket of the first argument for as long as the call takes. }
function WithSocket(Call: TSocketCall; const Arguments: TCallArguments): PtrInt;
var
  OpenFile: POpenFile;
begin
  OpenFile := AcquireFile(LongInt(Arguments[0]));
  if OpenFile = nil then
    Exit(-EBADF);
  Result := -ENOTSOCK;
  if OpenFile^.Kind = SocketFile then
    Result := Call(PSocket(OpenFile), Arguments);
  OpenFile^.Release;
end;

function ImportAddress(Address, Size: PtrInt; out Endpoint: TEndpoint): TResult;
var
  Linux: PInetSockAddr absolute Address;
begin
  if Linux = nil then
    Exit(-EFAULT);
  if LongInt(Size) < SizeOf(TInetSockAddr) then
    Exit(-EINVAL);
  if Linux^.sin_family <> AF_INET then
    Exit(-EAFNOSUPPORT);
  Endpoint := IpEndpoint(FromIpv4(Linux^.sin_addr.s_addr), BEtoN(Linux^.sin_port));
  Result := Success;
end;

{ As on Linux, a peer at 0.0.0.0 is this machine. }
function ImportPeer(Address, Size: PtrInt; out Peer: TEndpoint): TResult;
begin
  Result := ImportAddress(Address, Size, Peer);
  if (Result = Success) and (Peer.Address = AnyAddress) then
    Peer.Address := LoopbackAddress;
end;

{ A peer over vsock has no IP address, and shows as 0.0.0.0. }
function ExportAddress(const Endpoint: TEndpoint; Address, Size: PtrInt): TResult;
var
  Linux: TInetSockAddr;
begin
  Linux := Default(TInetSockAddr);
  Linux.sin_family := AF_INET;
  Linux.sin_port := NtoBE(Word(Endpoint.Port));
  Linux.sin_addr.s_addr := ToIpv4(Endpoint.Address);
  Result := ExportValue(Linux, SizeOf(Linux), Address, Size);
end;

function ImportFlags(Flags: PtrInt; out Options: TTransferOptions): TResult;
const
  Bits: array[TTransferOption] of LongInt = (MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL, MSG_TRUNC);
var
  Option: TTransferOption;
begin
  Options := [];
  for Option in TTransferOption do
    if Flags and Bits[Option] <> 0 then
      Include(Options, Option);
  Result := Success;
  if Flags and MSG_OOB <> 0 then
    Result := -EOPNOTSUPP;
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
    Exit(-EAFNOSUPPORT);
  if (Kind = SOCK_STREAM) and ((Protocol = 0) or (Protocol = IPPROTO_TCP)) then
    Socket := NewTcpSocket
  else if (Kind = SOCK_DGRAM) and ((Protocol = 0) or (Protocol = IPPROTO_UDP)) then
    Socket := NewUdpSocket
  else
    Exit(-EPROTONOSUPPORT);
  if Socket = nil then
    Exit(-ENOBUFS);
  Socket^.Modes := Socket^.Modes + ModesOf(LongInt(Arguments[1])) * [NonBlocking];
  Result := AddDescriptor(Socket);
end;

function Bind(Socket: PSocket; const Arguments: TCallArguments): TResult;
var
  Endpoint: TEndpoint;
begin
  Result := ImportAddress(Arguments[1], Arguments[2], Endpoint);
  if Result = Success then
    Result := Socket^.Bind(Endpoint);
end;

function Connect(Socket: PSocket; const Arguments: TCallArguments): TResult;
var
  Peer: TEndpoint;
begin
  Result := ImportPeer(Arguments[1], Arguments[2], Peer);
  if Result = Success then
    Result := Socket^.Connect(Peer);
end;

function Listen(Socket: PSocket; const Arguments: TCallArguments): TResult;
begin
  if not Socket^.IsStream then
    Exit(-EOPNOTSUPP);
  Result := PTcpSocket(Socket)^.Listen(LongInt(Arguments[1]));
end;

function Accept(Socket: PSocket; const Arguments: TCallArguments): TResult;
var
  Accepted: PTcpSocket;
begin
  if not Socket^.IsStream then
    Exit(-EOPNOTSUPP);
  Result := PTcpSocket(Socket)^.Accept(Accepted);
  if Result <> Success then
    Exit;
  ExportAddress(Accepted^.Remote, Arguments[1], Arguments[2]);
  Result := AddDescriptor(Accepted);
end;

function SendTo(Socket: PSocket; const Arguments: TCallArguments): TResult;
var
  Options: TTransferOptions;
  Peer: TEndpoint;
  Target: PEndpoint;
begin
  Target := nil;
  Result := ImportFlags(Arguments[3], Options);
  if Result = Success then
    Result := CheckTransfer(Socket, ForWriting, Pointer(Arguments[1]), Arguments[2]);
  if (Result = Success) and (Arguments[4] <> 0) then
  begin
    Target := @Peer;
    Result := ImportPeer(Arguments[4], Arguments[5], Peer);
  end;
  if Result = Success then
    Result := Socket^.Send(PByte(Arguments[1]), Arguments[2], Options, Target);
end;

function ReceiveFrom(Socket: PSocket; const Arguments: TCallArguments): TResult;
var
  Options: TTransferOptions;
  Sender: TEndpoint;
begin
  Result := ImportFlags(Arguments[3], Options);
  if Result = Success then
    Result := CheckTransfer(Socket, ForReading, Pointer(Arguments[1]), Arguments[2]);
  if Result <> Success then
    Exit;
  Result := Socket^.Receive(PByte(Arguments[1]), Arguments[2], Options, Sender);
  if Result >= 0 then
    ExportAddress(Sender, Arguments[4], Arguments[5]);
end;

function Shutdown(Socket: PSocket; const Arguments: TCallArguments): TResult;
begin
  case LongInt(Arguments[1]) of
    SHUT_RD: Result := Socket^.Shutdown([Receiving]);
    SHUT_WR: Result := Socket^.Shutdown([Sending]);
    SHUT_RDWR: Result := Socket^.Shutdown([Receiving, Sending]);
  else
    Result := -EINVAL;
  end;
end;

function GetOwnName(Socket: PSocket; const Arguments: TCallArguments): TResult;
begin
  Result := ExportAddress(Socket^.Local, Arguments[1], Arguments[2]);
end;

function GetPeerName(Socket: PSocket; const Arguments: TCallArguments): TResult;
begin
  if Socket^.Remote.Port = 0 then
    Exit(-ENOTCONN);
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
