{ Where a guest can be reached, and how to connect there without ever waiting. }
unit Relay.Targets;

{$mode objfpc}{$H+}
{$modeswitch advancedrecords}

interface

uses
  BaseUnix;

type
  TTransport = (
    { New connections wait in the listener's queue. }
    Nowhere,
    { A loopback port that QEMU's user network forwards. }
    Forwarded,
    { The Unix socket of the vsock back end. }
    BackEnd,
    { A guest on the host kernel's own vsock. }
    HostVsock);

  TTarget = record
    Transport: TTransport;
    Port: Word;
    { The back end's path, or the guest's number on the host's vsock. }
    Place: string;
    { A non-blocking socket, or NoHandle if the target takes no connection just now. Over vsock the guest has yet to
      accept it. }
    function Dial: cint;
    { The same for datagrams, which only a forwarded port takes. }
    function DialUdp: cint;
  end;

procedure DisableNagle(Socket: cint);

implementation

uses
  SysUtils, Sockets, Relay.Events;

const
  AF_VSOCK = 40;

procedure DisableNagle(Socket: cint);
const
  Enabled: cint = 1;
begin
  FpSetSockOpt(Socket, IPPROTO_TCP, TCP_NODELAY, @Enabled, SizeOf(Enabled));
end;

function LoopbackAddress(Port: Word): TInetSockAddr;
const
  Loopback = $7F000001;
begin
  Result := Default(TInetSockAddr);
  Result.sin_family := AF_INET;
  Result.sin_port := htons(Port);
  Result.sin_addr.s_addr := htonl(Loopback);
end;

{ QEMU listens with a backlog of one, and Linux would repeat a SYN that found it full only after a second. On
  loopback the handshake is over when connect returns, so a second call tells whether this one got through. }
function ConnectForwarded(Socket: cint; Port: Word): Boolean;
var
  Address: TInetSockAddr;
begin
  Address := LoopbackAddress(Port);
  DisableNagle(Socket);
  Result := FpConnect(Socket, @Address, SizeOf(Address)) = 0;
  if not Result and (SocketError = ESysEINPROGRESS) then
    Result := (FpConnect(Socket, @Address, SizeOf(Address)) = 0) or (SocketError in [ESysECONNRESET, ESysEPIPE]);
end;

{ The back end takes the port as a line that arrives in one piece, as Firecracker does. }
function ConnectBackEnd(Socket: cint; const Path: string; Port: Word): Boolean;
var
  Address: sockaddr_un;
  Request: string;
begin
  Address := Default(sockaddr_un);
  Address.sun_family := AF_UNIX;
  StrPLCopy(Address.sun_path, Path, High(Address.sun_path));
  Request := 'CONNECT ' + IntToStr(Port) + #10;
  Result := (FpConnect(Socket, @Address, SizeOf(Address)) = 0)
    and (FpSend(Socket, PChar(Request), Length(Request), MSG_NOSIGNAL) = Length(Request));
end;

{ The socket becomes writable when the guest has answered. Linux would give it only two seconds, which a guest whose
  first core is held by a handler may need. }
function ConnectHostVsock(Socket: cint; Guest: DWord; Port: Word): Boolean;
type
  TVsockAddress = record
    Family, Reserved: Word;
    Port, Context, Zero: DWord;
  end;
const
  SO_VM_SOCKETS_CONNECT_TIMEOUT = 6;
  Timeout: TTimeVal = (tv_sec: 120; tv_usec: 0);
var
  Address: TVsockAddress;
begin
  Address := Default(TVsockAddress);
  Address.Family := AF_VSOCK;
  Address.Port := Port;
  Address.Context := Guest;
  FpSetSockOpt(Socket, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, @Timeout, SizeOf(Timeout));
  Result := (FpConnect(Socket, @Address, SizeOf(Address)) = 0) or (SocketError = ESysEINPROGRESS);
end;

function TTarget.Dial: cint;
const
  Families: array[Forwarded..HostVsock] of cint = (AF_INET, AF_UNIX, AF_VSOCK);
var
  Connected: Boolean;
begin
  Result := FpSocket(Families[Transport], SOCK_STREAM or O_NONBLOCK, 0);
  if Result < 0 then
    Exit(NoHandle);
  case Transport of
    Forwarded: Connected := ConnectForwarded(Result, Port);
    BackEnd: Connected := ConnectBackEnd(Result, Place, Port);
  else
    Connected := ConnectHostVsock(Result, StrToDWord(Place), Port);
  end;
  if not Connected then
  begin
    FpClose(Result);
    Result := NoHandle;
  end;
end;

function TTarget.DialUdp: cint;
var
  Address: TInetSockAddr;
begin
  Result := FpSocket(AF_INET, SOCK_DGRAM or O_NONBLOCK, 0);
  if Result < 0 then
    Exit(NoHandle);
  Address := LoopbackAddress(Port);
  if FpConnect(Result, @Address, SizeOf(Address)) <> 0 then
  begin
    FpClose(Result);
    Result := NoHandle;
  end;
end;

end.
