{ BSD sockets over loopback. The same source passes on Linux, which is the reference for every expectation. }
program BsdSockets;

{$mode objfpc}{$H+}

uses
  cthreads, BaseUnix, Classes, Sockets, SysUtils, Termio;

type
  TJob = procedure(Socket: LongInt);

  { Threads are spread over the cores, so most use the socket away from its owner. }
  TJobThread = class(TThread)
    Job: TJob;
    Socket: LongInt;
    procedure Execute; override;
  end;

const
  BulkSize = 2 * 1024 * 1024;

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

procedure CheckError(Outcome: Int64; Error: LongInt; const What: string);
var
  Actual: LongInt;
begin
  Actual := fpGetErrno;
  Check((Outcome = -1) and (Actual = Error), Format('%s: error %d, not %d/%d', [What, Error, Outcome, Actual]));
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

function Receive(Socket, Count: LongInt; Flags: LongInt = 0): string;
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

function Polled(Socket: LongInt; Events: SmallInt; TimeoutMs: LongInt = 30000): SmallInt;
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

procedure TestTransfers;
var
  Client, Server, Count: LongInt;
begin
  MakePair(Client, Server);
  Check(Receive(Server, 9, MSG_DONTWAIT) = Failure(ESysEAGAIN), 'nothing to read');
  Check(Polled(Server, POLLIN or POLLOUT, 0) = POLLOUT, 'a new connection is only writable');
  Check(Send(Client, 'hello') = 5, 'send');
  Check(Receive(Server, 3, MSG_PEEK) = 'hel', 'peek');
  Check((fpIoctl(Server, FIONREAD, @Count) = 0) and (Count = 5), 'FIONREAD');
  Check(Receive(Server, 9) = 'hello', 'receive');
  Check((fpWrite(Client, PChar('bye'), 3) = 3) and (fpShutdown(Client, SHUT_WR) = 0), 'write and half close');
  CheckError(Send(Client, 'more'), ESysEPIPE, 'send after shutdown');
  Check(Receive(Server, 9, MSG_WAITALL) = 'bye', 'the end cuts MSG_WAITALL short');
  Check((Polled(Server, POLLIN) = POLLIN) and (Receive(Server, 9) = ''), 'the end is readable');
  Check((Send(Server, 'reply') = 5) and (Receive(Client, 9) = 'reply'), 'the other direction stays open');
  CloseAll([Server]);
  Check(Polled(Client, POLLIN) = POLLIN or POLLHUP, 'both directions have ended');
  CloseAll([Client]);
end;

procedure TestReset;
const
  AtOnce: TLinger = (l_onoff: 1; l_linger: 0);
var
  Client, Server: LongInt;
begin
  MakePair(Client, Server);
  Check(fpSetSockOpt(Server, SOL_SOCKET, SO_LINGER, @AtOnce, SizeOf(AtOnce)) = 0, 'SO_LINGER');
  CloseAll([Server]);
  Check(Polled(Client, 0) = POLLERR or POLLHUP, 'a reset is polled unasked');
  Check(Receive(Client, 9) = Failure(ESysECONNRESET), 'a reset is reported');
  Check(Receive(Client, 9) = '', 'and only once');
  CheckError(Send(Client, 'x'), ESysEPIPE, 'send after a reset');
  CloseAll([Client]);
end;

procedure TestConnecting;
var
  Listener, Client: LongInt;
  Address: TInetSockAddr;
begin
  Listener := Listening;
  Address := AddressOf(Listener);
  Client := fpSocket(AF_INET, SOCK_STREAM, 0);
  CheckError(fpBind(Client, @Address, SizeOf(Address)), ESysEADDRINUSE, 'a port in use');
  Check(Receive(Client, 1) = Failure(ESysENOTCONN), 'receive without a peer');
  fpFcntl(Listener, F_SETFL, O_NONBLOCK);
  CheckError(fpAccept(Listener, nil, nil), ESysEAGAIN, 'accept without a client');
  fpFcntl(Client, F_SETFL, O_NONBLOCK);
  CheckError(ConnectTo(Client, Address), ESysEINPROGRESS, 'a connect that does not block');
  Check((Polled(Client, POLLOUT) = POLLOUT) and (NumericOption(Client, SO_ERROR) = 0), 'it succeeds');
  Check(Polled(Listener, POLLIN) = POLLIN, 'the listener is readable');
  CloseAll([Client, Listener]);

  Client := fpSocket(AF_INET, SOCK_STREAM, 0);
  CheckError(ConnectTo(Client, Address), ESysECONNREFUSED, 'a closed port');
  fpFcntl(Client, F_SETFL, O_NONBLOCK);
  CheckError(ConnectTo(Client, Address), ESysEINPROGRESS, 'another attempt');
  Check(Polled(Client, POLLOUT) and POLLERR <> 0, 'it fails');
  Check((NumericOption(Client, SO_ERROR) = ESysECONNREFUSED) and (NumericOption(Client, SO_ERROR) = 0), 'SO_ERROR');
  CloseAll([Client]);
end;

procedure TestTimeouts;
const
  Brief: TTimeVal = (tv_sec: 0; tv_usec: 40000);
var
  Client, Server: LongInt;
  Began: QWord;
  Readable: TFDSet;
  Block: string;
begin
  MakePair(Client, Server);
  fpSetSockOpt(Client, SOL_SOCKET, SO_RCVTIMEO, @Brief, SizeOf(Brief));
  fpSetSockOpt(Client, SOL_SOCKET, SO_SNDTIMEO, @Brief, SizeOf(Brief));
  Began := GetTickCount64;
  Check(Receive(Client, 1) = Failure(ESysEAGAIN), 'a receive times out');
  fpFD_ZERO(Readable);
  fpFD_SET(Client, Readable);
  Check((fpSelect(Client + 1, @Readable, nil, nil, 40) = 0) and (fpFD_ISSET(Client, Readable) = 0), 'select times out');
  Check(GetTickCount64 - Began >= 70, 'both have waited');
  Block := StringOfChar('x', 100000);
  while Send(Client, Block) > 0 do
    ;
  Check(fpGetErrno = ESysEAGAIN, 'a send to a peer that never reads times out');
  fpFD_SET(Client, Readable);
  fpFD_SET(Server, Readable);
  Check((fpSelect(Server + 1, @Readable, nil, nil, nil) = 1) and (fpFD_ISSET(Server, Readable) = 1), 'select');
  CloseAll([Client, Server]);
  CheckError(fpSelect(Server + 1, @Readable, nil, nil, 0), ESysEBADF, 'select on a closed descriptor');
  Check(Polled(Server, POLLIN) = POLLNVAL, 'poll on a closed descriptor');
end;

function Bulk: string;
var
  Index: Integer;
begin
  Result := StringOfChar(' ', BulkSize);
  for Index := 1 to BulkSize div 97 do
    Result[97 * Index] := Chr(Index mod 251);
end;

procedure SendBulk(Socket: LongInt);
begin
  Check(Send(Socket, Bulk) = BulkSize, 'a blocking send takes everything');
end;

procedure ReceiveBulk(Socket: LongInt);
begin
  Check(Receive(Socket, BulkSize, MSG_WAITALL) = Bulk, 'it arrives unchanged');
end;

procedure AcceptInVain(Listener: LongInt);
begin
  CheckError(fpAccept(Listener, nil, nil), ESysEINVAL, 'shutdown ends an accept');
end;

procedure TestThreads;
var
  Client, Server: LongInt;
  Threads: array of TThread;
  Thread: TThread;
begin
  MakePair(Client, Server);
  Threads := [Start(@SendBulk, Client), Start(@SendBulk, Server), Start(@ReceiveBulk, Client),
    Start(@ReceiveBulk, Server)];
  for Thread in Threads do
    Join(Thread);
  CloseAll([Client, Server]);
  Server := Listening;
  Thread := Start(@AcceptInVain, Server);
  Sleep(20);
  fpShutdown(Server, SHUT_RDWR);
  Join(Thread);
  CloseAll([Server]);
end;

procedure TestDatagrams;
var
  Client, Server: LongInt;
  Address, Sender: TInetSockAddr;
  Size: TSockLen;
  Buffer: array[0..2] of Char;
begin
  Server := Bound(SOCK_DGRAM);
  Address := AddressOf(Server);
  Client := fpSocket(AF_INET, SOCK_DGRAM, 0);
  CheckError(Send(Client, 'x'), ESysEDESTADDRREQ, 'a datagram to nowhere');
  Check(fpSendTo(Client, PChar('first'), 5, 0, @Address, SizeOf(Address)) = 5, 'sendto');
  Check((ConnectTo(Client, Address) = 0) and (Send(Client, '') = 0), 'an empty datagram');
  Check(Send(Client, StringOfChar('x', 65507)) = 65507, 'the longest datagram');
  CheckError(Send(Client, StringOfChar('x', 65508)), ESysEMSGSIZE, 'a longer one');
  Size := SizeOf(Sender);
  Check((fpRecvFrom(Server, @Buffer, 3, 0, @Sender, @Size) = 3) and (Buffer = 'fir'), 'a datagram is cut to fit');
  Check(Sender.sin_port = AddressOf(Client).sin_port, 'recvfrom names the sender');
  Check((Receive(Server, 9) = '') and (Receive(Server, 70000) = StringOfChar('x', 65507)), 'each keeps its bounds');
  CheckError(fpListen(Server, 1), ESysEOPNOTSUPP, 'listen');
  CloseAll([Server]);
  Send(Client, 'anybody?');
  Check(Receive(Client, 9) = Failure(ESysECONNREFUSED), 'a connected socket hears of a closed port');
  CloseAll([Client]);
end;

procedure TestMisuse;
const
  On: LongInt = 1;
var
  Socket: LongInt;
  Address: TInetSockAddr;
begin
  Socket := fpSocket(AF_INET, SOCK_STREAM, 0);
  Address := AddressOf(Socket);
  CheckError(fpBind(Socket, @Address, 3), ESysEINVAL, 'a short address');
  CheckError(fpBind(Socket, nil, SizeOf(Address)), ESysEFAULT, 'no address');
  Address.sin_addr := StrToNetAddr('192.0.2.77');
  CheckError(fpBind(Socket, @Address, SizeOf(Address)), ESysEADDRNOTAVAIL, 'a foreign address');
  CheckError(fpAccept(Socket, nil, nil), ESysEINVAL, 'accept without listen');
  CheckError(fpSetSockOpt(Socket, SOL_SOCKET, 9999, @On, SizeOf(On)), ESysENOPROTOOPT, 'an unknown option');
  Check(fpSetSockOpt(Socket, SOL_SOCKET, SO_KEEPALIVE, @On, SizeOf(On)) = 0, 'SO_KEEPALIVE');
  Check(fpSetSockOpt(Socket, IPPROTO_TCP, TCP_NODELAY, @On, SizeOf(On)) = 0, 'TCP_NODELAY');
  Check((NumericOption(Socket, SO_KEEPALIVE) = 1) and (NumericOption(Socket, SO_TYPE) = SOCK_STREAM), 'options');
  CloseAll([Socket]);
  CheckError(fpListen(Socket, 1), ESysEBADF, 'a closed descriptor');
  CheckError(fpListen(StdOutputHandle, 1), ESysENOTSOCK, 'another kind of descriptor');
end;

begin
  TestTransfers;
  TestReset;
  TestConnecting;
  TestTimeouts;
  TestThreads;
  TestDatagrams;
  TestMisuse;
  WriteLn('finished');
end.
