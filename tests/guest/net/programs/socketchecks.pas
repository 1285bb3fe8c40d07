{ For the tests of BSD sockets over loopback. They also pass on Linux, which is the reference for their expectations. }
unit SocketChecks;

{$mode objfpc}{$H+}

interface

uses
  cthreads, BaseUnix, Classes, Sockets, SysUtils;

type
  TJob = procedure(Socket: LongInt);

  { Threads are spread over the cores, so most use the socket away from its owner. }
  TJobThread = class(TThread)
    Job: TJob;
    Socket: LongInt;
    procedure Execute; override;
  end;

procedure Check(Condition: Boolean; const What: string);
function Start(Job: TJob; Socket: LongInt): TJobThread;
procedure Join(Thread: TThread);
procedure CheckError(Answer: Int64; Error: LongInt; const What: string);
function AddressOf(Socket: LongInt): TInetSockAddr;
function Bound(Kind: LongInt): LongInt;
function Listening: LongInt;
function ConnectTo(Socket: LongInt; Address: TInetSockAddr): LongInt;
procedure MakePair(out Client, Server: LongInt);
function Send(Socket: LongInt; const Text: string): Int64;
function Receive(Socket, Count: LongInt; Flags: LongInt = 0): string;
function Failure(Error: LongInt): string;
function Polled(Socket: LongInt; Events: SmallInt; TimeoutMs: LongInt = 30000): SmallInt;
function NumericOption(Socket, Name: LongInt): LongInt;
procedure CloseAll(const Descriptors: array of LongInt);
{ Runs the job on the core that owns the sockets, and then in two threads, of which one gets the other core. }
procedure FromEachCore(Job: TJob; Socket: LongInt);
{ The last Count bytes before an unmapped page; at most 1 MiB. }
function BeforeGap(Count: SizeInt): Pointer;
{ Where Linux acts before it meets a bad buffer, Anoa does not. }
function OnAnoa: Boolean;

implementation

const
  MappedSize = 1024 * 1024;

var
  Gap: Pointer;

procedure Check(Condition: Boolean; const What: string);
begin
  if not Condition then
    raise Exception.Create('FAILED: ' + What);
end;

procedure TJobThread.Execute;
begin
  Job(Socket);
end;

function Start(Job: TJob; Socket: LongInt): TJobThread;
begin
  Result := TJobThread.Create(True);
  Result.Job := Job;
  Result.Socket := Socket;
  Result.Start;
end;

procedure Join(Thread: TThread);
begin
  Thread.WaitFor;
  if Thread.FatalException <> nil then
    Check(False, Exception(Thread.FatalException).Message);
  Thread.Free;
end;

procedure CheckError(Answer: Int64; Error: LongInt; const What: string);
var
  Actual: LongInt;
begin
  Actual := fpGetErrno;
  Check((Answer = -1) and (Actual = Error), Format('%s: error %d, not %d/%d', [What, Error, Answer, Actual]));
end;

function AddressOf(Socket: LongInt): TInetSockAddr;
var
  Size: TSockLen;
begin
  Size := SizeOf(Result);
  Check((fpGetSockName(Socket, @Result, @Size) = 0) and (Size = SizeOf(Result)), 'getsockname');
end;

function Bound(Kind: LongInt): LongInt;
var
  Address: TInetSockAddr;
begin
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_addr := StrToNetAddr('127.0.0.1');
  Result := fpSocket(AF_INET, Kind, 0);
  Check(fpBind(Result, @Address, SizeOf(Address)) = 0, 'bind');
end;

function Listening: LongInt;
begin
  Result := Bound(SOCK_STREAM);
  Check(fpListen(Result, 16) = 0, 'listen');
end;

function ConnectTo(Socket: LongInt; Address: TInetSockAddr): LongInt;
begin
  Result := fpConnect(Socket, @Address, SizeOf(Address));
end;

procedure MakePair(out Client, Server: LongInt);
var
  Listener: LongInt;
  Peer: TInetSockAddr;
  Size: TSockLen;
begin
  Listener := Listening;
  Client := fpSocket(AF_INET, SOCK_STREAM, 0);
  Check(ConnectTo(Client, AddressOf(Listener)) = 0, 'connect');
  CheckError(ConnectTo(Client, AddressOf(Listener)), ESysEISCONN, 'a second connect');
  Size := SizeOf(Peer);
  Server := fpAccept(Listener, @Peer, @Size);
  Check((Server >= 0) and (Peer.sin_port = AddressOf(Client).sin_port), 'accept names the peer');
  Check((fpGetPeerName(Client, @Peer, @Size) = 0) and (Peer.sin_port = AddressOf(Listener).sin_port), 'getpeername');
  fpClose(Listener);
end;

function Send(Socket: LongInt; const Text: string): Int64;
begin
  Result := fpSend(Socket, PChar(Text), Length(Text), MSG_NOSIGNAL);
end;

function Receive(Socket, Count: LongInt; Flags: LongInt): string;
begin
  Result := StringOfChar(' ', Count);
  Count := fpRecv(Socket, PChar(Result), Count, Flags);
  if Count < 0 then
    Exit('error ' + IntToStr(fpGetErrno));
  SetLength(Result, Count);
end;

function Failure(Error: LongInt): string;
begin
  Result := 'error ' + IntToStr(Error);
end;

function Polled(Socket: LongInt; Events: SmallInt; TimeoutMs: LongInt): SmallInt;
var
  Request: TPollFd;
begin
  Request.fd := Socket;
  Request.events := Events;
  Check(fpPoll(@Request, 1, TimeoutMs) = Ord(Request.revents <> 0), 'poll counts the ready descriptors');
  Result := Request.revents;
end;

function NumericOption(Socket, Name: LongInt): LongInt;
var
  Size: TSockLen;
begin
  Size := SizeOf(Result);
  Check(fpGetSockOpt(Socket, SOL_SOCKET, Name, @Result, @Size) = 0, 'getsockopt');
end;

procedure CloseAll(const Descriptors: array of LongInt);
var
  Descriptor: LongInt;
begin
  for Descriptor in Descriptors do
    Check(fpClose(Descriptor) = 0, 'close');
end;

procedure FromEachCore(Job: TJob; Socket: LongInt);
begin
  Job(Socket);
  Join(Start(Job, Socket));
  Join(Start(Job, Socket));
end;

function BeforeGap(Count: SizeInt): Pointer;
begin
  if Gap = nil then
  begin
    Gap := Fpmmap(nil, MappedSize + 4096, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0) + MappedSize;
    Check(Fpmprotect(Gap, 4096, PROT_NONE) = 0, 'mprotect');
  end;
  Result := Gap - Count;
end;

function OnAnoa: Boolean;
begin
  Result := ParamStr(1) <> 'linux';
end;

end.
