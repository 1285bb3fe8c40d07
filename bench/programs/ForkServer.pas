{ Isolation the Unix way: a process for each connection, which forks for each request. }
program ForkServer;

uses
  BaseUnix, Sockets;

const
  ClosingRequest = 'GET / HTTP/1.0';
  Reply = 'HTTP/1.1 200 OK'#13#10'Content-Type: text/plain'#13#10'Content-Length: 11'#13#10#13#10'Hello World';

{ It takes each read for a whole request, which spares it the parsing. }
procedure Serve(Connection: LongInt);
var
  Request: array[1..4096] of Char;
  Child: TPid;
begin
  repeat
    if FpRecv(Connection, @Request, SizeOf(Request), 0) <= 0 then
      Break;
    Child := FpFork;
    if Child = 0 then
    begin
      FpSend(Connection, PChar(Reply), Length(Reply), 0);
      FpExit(0);
    end;
    FpWaitPid(Child, nil, 0);
  until CompareByte(Request, PChar(ClosingRequest)^, Length(ClosingRequest)) = 0;
  FpExit(0);
end;

var
  Listener, Connection: LongInt;
  Address: TInetSockAddr = (sin_family: AF_INET; sin_port: 0; sin_addr: (s_addr: 0); xpad: '');
begin
  Listener := FpSocket(AF_INET, SOCK_STREAM, 0);
  Address.sin_port := HToNs(80);
  if (FpBind(Listener, @Address, SizeOf(Address)) <> 0) or (FpListen(Listener, 1024) <> 0) then
    Halt(1);
  repeat
    Connection := FpAccept(Listener, nil, nil);
    if FpFork = 0 then
      Serve(Connection);
    FpClose(Connection);
    while FpWaitPid(-1, nil, WNOHANG) > 0 do
      ;
  until False;
end.
