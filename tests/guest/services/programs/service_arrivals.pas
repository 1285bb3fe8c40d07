{ However a connection comes to a service, it gets that service's rules. The argument names the one to check. }
program ServiceArrivals;

uses
  SysUtils, Anoa.Cores, Anoa.Service, GuestChecks, ServiceChecks;

const
  GreeterPort = 7;
  OwnPort = 8;

type
  TGift = class
    destructor Destroy; override;
  end;

  { Hands a client to Successor after its first line, with a gift if that line is "gift". }
  TGreeter = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
    procedure OnReceive(Connection: TConnection); override;
  end;

  { Answers a line with the number of lines so far, its length, and whether the connection has Data. }
  TCounter = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TExclusive = class(TCounter)
    procedure OnStart; override;
  end;

  TIsolated = class(TCounter)
    procedure OnStart; override;
  end;

  TEarlyDialler = class(TIsolated)
    procedure OnStart; override;
  end;

  TLateFailure = class(TIsolated)
    procedure OnStart; override;
  end;

  TStreamer = class(TMicroservice)
    procedure OnWritable(Connection: TConnection); override;
  end;

  TShortTimeout = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
    procedure OnTimeout(Connection: TConnection); override;
  end;

  { Says three lines, and then keeps the answers. }
  TTalker = class(TCaller)
    procedure OnAccept(Connection: TConnection); override;
  end;

var
  Successor: TMicroserviceClass;
  Lines, GiftsFreed: Integer;
  Outgoing: TConnection;
  Talker: TTalker;

destructor TGift.Destroy;
begin
  Inc(GiftsFreed);
  inherited Destroy;
end;

procedure TGreeter.OnAccept(Connection: TConnection);
begin
  Connection.TimeoutMs := 60000;
  Connection.KeepOpen := True;
  Connection.Busy := True;
end;

procedure TGreeter.OnReceive(Connection: TConnection);
var
  Line: string;
  Gift: TGift = nil;
  Count: SizeInt;
begin
  { All that has come is joined, and so lies on this process's heap. }
  if (Connection.Peek(Count, Connection.Available)[Count - 1] <> #10) or not Connection.ReadLine(Line) then
    Exit;
  if Line = 'gift' then
    Gift := TGift.Create;
  if Line = 'stop' then
  begin
    RequestShutdown;
    Connection.Write('stopping'#10);
    Exit;
  end;
  try
    Connection.Write(BoolToStr(Connection.HandOver(Successor, Gift), 'go'#10, 'full'#10));
  except
    on Error: Exception do
      Connection.Write(Error.Message + #10);
  end;
end;

procedure TCounter.OnReceive(Connection: TConnection);
var
  Line: string;
begin
  while Connection.ReadLine(Line) do
  begin
    Inc(Lines);
    Connection.Write(Format('%d %d%s'#10, [Lines, Length(Line), BoolToStr(Connection.Data <> nil, ' data', '')]));
  end;
end;

procedure TExclusive.OnStart;
begin
  MaxConnections := 1;
end;

procedure TIsolated.OnStart;
begin
  IsolateConnections;
end;

procedure TEarlyDialler.OnStart;
begin
  Connect('localhost', OwnPort).Data := TGift.Create;
  inherited OnStart;
end;

procedure TLateFailure.OnStart;
begin
  inherited OnStart;
  if CurrentCore > 0 then
    raise Exception.Create('not on this core');
end;

procedure TStreamer.OnWritable(Connection: TConnection);
begin
  Connection.Write('writable'#10);
  Connection.Close;
end;

procedure TShortTimeout.OnAccept(Connection: TConnection);
begin
  Check((Connection.TimeoutMs = 0) and not Connection.KeepOpen and not Connection.Busy, 'the old settings are gone');
  Connection.TimeoutMs := 1;
end;

procedure TShortTimeout.OnTimeout(Connection: TConnection);
begin
  Connection.Write('timed out'#10);
end;

procedure TTalker.OnAccept(Connection: TConnection);
begin
  Connection.Write('a'#10'b'#10'c'#10);
end;

function Enter(ServiceClass: TMicroserviceClass; const Greeting: string = 'hello'): TClient;
begin
  Successor := ServiceClass;
  Result := Dial(GreeterPort);
  CheckEqual(Result.Ask(Greeting), 'go', 'the connection is handed over');
end;

procedure CheckIsolated(ServiceClass: TMicroserviceClass);
var
  Client: TClient;
  Round: Integer;
begin
  for Round := 1 to 3 do
  begin
    Client := Enter(ServiceClass);
    CheckEqual(Client.Ask('x'), '1 1', 'each connection has a fresh copy');
    CheckEqual(Client.Ask('x'), '2 1', 'which lasts');
  end;
  CheckEqual(Lines, 0, 'the program is untouched');
end;

procedure IsolationWhenRunning;
begin
  StartService(TIsolated, OwnPort);
  CheckIsolated(TIsolated);
end;

procedure StartLateFailure;
begin
  StartService(TLateFailure, OwnPort);
end;

{ The instance that did start on this core never got a snapshot. }
procedure IsolationAfterFailedStart;
begin
  CheckRaises(@StartLateFailure, 'not on this core');
  CheckIsolated(TLateFailure);
end;

procedure UnreadBytes;
var
  Client: TClient;
begin
  StartService(TIsolated, 0);
  Client := Enter(TIsolated, 'hello'#10 + StringOfChar('a', 20000) + #10 + StringOfChar('b', 30000));
  CheckEqual(Client.Line, '1 20000', 'unread bytes reach the sandbox');
  CheckEqual(Client.Line, '2 30000', 'all of them');
  CheckEqual(Client.Ask('x'), '3 1', 'and later ones follow');
end;

function TwoGiftsFreed: Boolean;
begin
  Result := GiftsFreed = 2;
end;

procedure Data;
var
  Client: TClient;
begin
  Successor := TIsolated;
  Client := Dial(GreeterPort);
  Check(Pos('TIsolated is isolated, and its copies of the program do not hold this TGift', Client.Ask('gift')) = 1,
    'data cannot enter a sandbox');
  CheckEqual(GiftsFreed, 1, 'and is freed');
  Client := Enter(TCounter, 'gift');
  CheckEqual(Client.Ask('x'), '1 1 data', 'a plain service gets it');
  Client.Close;
  WaitUntil(@TwoGiftsFreed, 'and frees it');
end;

procedure Limit;
var
  Service: TMicroservice;
  First, Second: TClient;
begin
  Service := StartService(TExclusive, OwnPort, [0]).Local;
  First := Enter(TExclusive);
  Second := Dial(GreeterPort);
  CheckEqual(Second.Ask('gift'), 'full', 'a full service takes no hand-over');
  CheckEqual(GiftsFreed, 1, 'whose data is freed');
  CheckEqual(Dial(OwnPort).Ask('x'), '', 'nor a client of its own');
  CheckEqual(Service.ConnectionCount, 1, 'it keeps within its limit');
  First.Close;
  WaitForCount(Service, 0);
  CheckEqual(Second.Ask('again'), 'go', 'until there is room');
  CheckEqual(Second.Ask('x'), '1 1', 'for the connection that stayed');
end;

procedure Draining;
var
  Client: TClient;
begin
  Successor := TCounter;
  Client := Dial(GreeterPort);
  CheckEqual(Client.Ask('stop'), 'stopping', 'a stop begins');
  CheckEqual(Client.Ask('hello'), 'go', 'a connection is handed over during it');
  CheckEqual(Client.Line, '', 'and closed when it falls silent');
  WaitForShutdown;
end;

function ThreeAnswers: Boolean;
begin
  Result := Talker.Heard.CountChar(#10) = 3;
end;

procedure GiveOutgoingData;
begin
  Outgoing.Data := TObject.Create;
end;

procedure ConnectAfterStart;
begin
  Talker := TTalker(StartService(TTalker, OwnPort, [0]).Local);
  Outgoing := StartService(TIsolated, 0).Local.Connect('localhost', OwnPort);
  CheckRaises(@GiveOutgoingData, 'served in another copy of the program');
  WaitUntil(@ThreeAnswers, 'an outgoing connection is served');
  CheckEqual(Lines, 0, 'in a sandbox');
end;

procedure ConnectInOnStart;
begin
  Talker := TTalker(StartService(TTalker, OwnPort, [0]).Local);
  StartService(TEarlyDialler, 0, [CoreCount - 1]);
  WaitUntil(@ThreeAnswers, 'an outgoing connection is served');
  CheckEqual(Talker.Heard, '1 1 data'#10'2 1 data'#10'3 1 data'#10, 'with the Data that the snapshot holds');
  CheckEqual(Lines, 0, 'in a sandbox');
end;

begin
  StartService(TGreeter, GreeterPort, [0]);
  case ParamStr(1) of
    'isolation-when-running': IsolationWhenRunning;
    'isolation-on-demand': CheckIsolated(TIsolated);
    'isolation-after-failed-start': IsolationAfterFailedStart;
    'unread-bytes': UnreadBytes;
    'data': Data;
    'limit': Limit;
    'writable': CheckEqual(Enter(TStreamer).Line, 'writable', 'OnWritable tells of what was pending before');
    'timeout': CheckEqual(Enter(TShortTimeout).Line, 'timed out', 'the timeout is the new service''s');
    'draining': Draining;
    'connect-after-start': ConnectAfterStart;
    'connect-in-on-start': ConnectInOnStart;
  else
    Halt(2);
  end;
  WriteLn('finished');
end.
