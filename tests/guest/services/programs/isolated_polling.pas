{ Isolated handlers that wait in select and poll, while the core's loop sees other copies of the heap. }
program IsolatedPolling;

uses
  BaseUnix, Sockets, SysUtils, Anoa.Service, GuestChecks;

const
  Callers = 20;
  EchoPort = 7;
  RelayPort = 8;

type
  { Answers when all callers have come, so their waits overlap. }
  TEcho = class(TMicroservice)
    Arrived: Integer;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TRelay = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TCaller = class(TMicroservice)
    Heard: string;
    procedure OnReceive(Connection: TConnection); override;
  end;

procedure TEcho.OnReceive(Connection: TConnection);
begin
  Inc(Arrived);
  while Arrived < Callers do
    Sleep(5);
  Connection.Write(Connection.ReadAll);
end;

function BecomesReadable(Socket: LongInt; BySelect: Boolean): Boolean;
var
  Request: TPollFd;
  Readers: TFDSet;
begin
  Request.fd := Socket;
  Request.events := POLLIN;
  fpFD_ZERO(Readers);
  fpFD_SET(Socket, Readers);
  if BySelect then
    Result := fpSelect(Socket + 1, @Readers, nil, nil, nil) = 1
  else
    Result := fpPoll(@Request, 1, -1) = 1;
end;

procedure TRelay.OnStart;
begin
  IsolateConnections(30000);
end;

procedure TRelay.OnReceive(Connection: TConnection);
var
  Socket: LongInt;
  Echo: TInetSockAddr;
  Letter: Char;
begin
  Connection.Read(Letter, 1);
  Echo.sin_family := AF_INET;
  Echo.sin_port := htons(EchoPort);
  Echo.sin_addr := StrToNetAddr('127.0.0.1');
  Socket := fpSocket(AF_INET, SOCK_STREAM, 0);
  fpConnect(Socket, @Echo, SizeOf(Echo));
  fpSend(Socket, @Letter, 1, 0);
  if BecomesReadable(Socket, Letter = 's') and (fpRecv(Socket, @Letter, 1, MSG_DONTWAIT) = 1) then
    Connection.Write(Letter);
  Connection.Close;
end;

procedure TCaller.OnReceive(Connection: TConnection);
begin
  Heard := Heard + Connection.ReadAll;
end;

const
  Ways: array[Boolean] of string = ('p', 's');
var
  Caller: TCaller;
  Index: Integer;
begin
  StartService(TEcho, EchoPort, [0]);
  StartService(TRelay, RelayPort);
  Caller := TCaller(StartService(TCaller, 0, [0]).Local);
  for Index := 1 to Callers do
    Caller.Connect('localhost', RelayPort).Write(Ways[Odd(Index)]);
  while Caller.ConnectionCount > 0 do
    Sleep(5);
  CheckEqual(Length(Caller.Heard), Callers, 'every wait ends with its answer');
  WriteLn('finished');
end.
