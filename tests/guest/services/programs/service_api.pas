{ The parts of Anoa.Service that need no outside client: starting, outgoing connections, timers, datagrams. }
program ServiceApi;

{$modeswitch nestedprocvars}

uses
  SysUtils, Anoa.Cores, Anoa.Service, Kernel.Mem.Pages, GuestChecks;

type
  TSlowEcho = class(TMicroservice)
    Core: Integer;
    SettingsInCreate: TObject;
    constructor Create; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TCaller = class(TMicroservice)
    Heard: string;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

  { Reads in a different way each time, and compares with what was sent. }
  TReader = class(TMicroservice)
    Expected: string;
    Position: SizeInt;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TBroken = class(TMicroservice)
    procedure OnStart; override;
  end;

  TShouter = class(TDatagramService)
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

  TAsker = class(TDatagramService)
    procedure OnStart; override;
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

  TCondition = function: Boolean is nested;
  TAction = procedure is nested;

var
  Closes, Ticks, Ticking: Integer;
  Held: LongInt;
  Holding: Boolean;
  Answers: string;
  Timer: TServiceTimer;

constructor TSlowEcho.Create;
begin
  inherited Create;
  Core := CurrentCore;
  SettingsInCreate := Settings;
end;

procedure TSlowEcho.OnReceive(Connection: TConnection);
begin
  InterlockedIncrement(Held);
  while Holding do
    Sleep(20);
  Connection.Write(Connection.ReadAll);
  Connection.Close;
end;

procedure TCaller.OnReceive(Connection: TConnection);
begin
  Heard := Heard + Connection.ReadAll;
end;

procedure TCaller.OnClose(Connection: TConnection);
begin
  Inc(Closes);
end;

procedure TReader.OnReceive(Connection: TConnection);
var
  Got: string;
  Wanted, Count, Before: SizeInt;
  Bytes: PChar;
begin
  Wanted := 1 + Random(1 shl Random(17));
  Before := Connection.Available;
  Got := '';
  case Random(3) of
    0:
      if Connection.ReadLine(Got, MaxInt) then
        Got := Got + #10;
    1:
    begin
      SetLength(Got, Wanted);
      SetLength(Got, Connection.Read(Got[1], Wanted));
    end;
    2:
    begin
      Bytes := Connection.Peek(Count, Wanted);
      Check((Count >= Wanted) or (Count = Before), 'Peek joins as much as was asked for');
      SetString(Got, Bytes, 1 + Random(Count));
      Connection.Consume(Length(Got));
    end;
  end;
  Check(Got = Copy(Expected, Position + 1, Length(Got)), 'each way of reading gives the next bytes');
  CheckEqual(Connection.Available, Before - Length(Got), 'and leaves the rest');
  Inc(Position, Length(Got));
end;

procedure TBroken.OnStart;
begin
  raise EConvertError.Create('bad settings');
end;

procedure TShouter.OnDatagram(const Datagram: TDatagram);
begin
  if Datagram.Data = 'raise' then
    raise Exception.Create('a bad datagram');
  while (Datagram.Data = 'slow') and (Answers = '') do
    Sleep(1);
  Datagram.Reply(UpperCase(Datagram.Data));
end;

procedure TAsker.OnStart;
begin
  Send('127.0.0.1', 53, 'raise');
  Send('127.0.0.1', 53, 'slow');
  Send('localhost', 53, 'quick');
end;

procedure TAsker.OnDatagram(const Datagram: TDatagram);
begin
  Answers := Answers + Format('%s from %s:%d;', [Datagram.Data, Datagram.RemoteAddress, Datagram.RemotePort]);
end;

procedure WaitUntil(Condition: TCondition; const What: string);
var
  Began: QWord;
begin
  Began := GetTickCount64;
  while not Condition() and (GetTickCount64 - Began < 60000) do
    Sleep(2);
  Check(Condition(), What);
end;

procedure CheckRaises(Action: TAction; const Expected: string);
var
  Message: string;
begin
  Message := 'no exception';
  try
    Action();
  except
    on Error: Exception do
      Message := Error.Message;
  end;
  Check(Pos(Expected, Message) > 0, '"' + Message + '" says "' + Expected + '"');
end;

procedure TestStarting;
var
  Service: TService;
  Settings: TObject;
  Core: Integer;

  procedure StartBroken;
  begin
    StartService(TBroken, 7);
  end;

  procedure StartAgain;
  begin
    StartService(TSlowEcho, 7);
  end;

  procedure StartOnMissingCore;
  begin
    StartService(TSlowEcho, 8, [0, CoreCount]);
  end;

begin
  CheckRaises(@StartBroken, 'bad settings');
  Settings := TObject.Create;
  Service := StartService(TSlowEcho, 7, AllCores, Settings);
  Check((Service.Cores = [0..CoreCount - 1]) and (Service.Local = Service[0]), 'a service is on all cores');
  for Core in Service.Cores do
    Check((TSlowEcho(Service[Core]).Core = Core) and (TSlowEcho(Service[Core]).SettingsInCreate = Settings),
      'an instance is made on its core, with the settings');
  Check((Service[CoreCount] = nil) and (Service[-1] = nil), 'other cores have none');
  CheckRaises(@StartAgain, 'port 7: port in use');
  CheckRaises(@StartOnMissingCore, 'one or more of the cores');
end;

procedure TestConnecting;
const
  Burst = 300;
var
  Caller: TCaller;
  Connection: TConnection;
  DuringBurst: SizeInt;
  Index: Integer;

  function AllClosed: Boolean;
  begin
    Result := Caller.ConnectionCount = 0;
  end;

  function AllHeld: Boolean;
  begin
    Result := Held = 1 + Burst;
    DuringBurst := FreePageTotal;
  end;

  { Each thread holds three pages or more, and its two connections less than two. }
  function ThreadsRetired: Boolean;
  begin
    Result := FreePageTotal > DuringBurst + 3 * Burst;
  end;

  procedure ConnectToClosedPort;
  begin
    Caller.Connect('127.0.0.1', 9);
  end;

  procedure ConnectToName;
  begin
    Caller.Connect('example.test', 7);
  end;

  procedure ConsumeTooMuch;
  begin
    Connection.Consume(1);
  end;

  procedure FreeConnection;
  begin
    Connection.Free;
  end;

begin
  Caller := TCaller(StartService(TCaller, 0, [0]).Local);
  CheckRaises(@ConnectToClosedPort, '127.0.0.1:9: connection refused');
  CheckRaises(@ConnectToName, '"example.test" is not an IPv4 address');
  Connection := Caller.Connect('127.0.0.1', 7);
  Check((Connection.RemoteAddress = '127.0.0.1') and (Connection.RemotePort = 7), 'the peer is named');
  CheckRaises(@ConsumeTooMuch, 'is 1, but must be from 0 to 0');
  CheckRaises(@FreeConnection, 'call Close');
  Connection.Write('hello');
  WaitUntil(@AllClosed, 'the peer closes');
  Check((Caller.Heard = 'hello') and (Closes = 1), 'an outgoing connection has events');

  Holding := True;
  for Index := 1 to Burst do
    Caller.Connect('127.0.0.1', 7).Write('x');
  WaitUntil(@AllHeld, 'every handler of a burst has a thread');
  Holding := False;
  WaitUntil(@AllClosed, 'a burst is served');
  Check((Length(Caller.Heard) = 5 + Burst) and (Closes = 1 + Burst), 'in full');
  WaitUntil(@ThreadsRetired, 'the threads retire');
end;

procedure TestReading;
var
  Reader: TReader;
  Connection: TConnection;
  Index, Piece: SizeInt;

  function AllRead: Boolean;
  begin
    Result := Reader.Position = Length(Reader.Expected);
  end;

begin
  RandSeed := 1;
  Reader := TReader(StartService(TReader, 10, [0]).Local);
  for Index := 1 to 300 do
    Reader.Expected := Reader.Expected + StringOfChar(Chr(Ord('a') + Index mod 26), Random(1 shl Random(18))) + #10;
  Connection := StartService(TMicroservice, 0, [0]).Local.Connect('localhost', 10);
  Index := 1;
  while Index <= Length(Reader.Expected) do
  begin
    Piece := 1 + Random(1 shl Random(17));
    Connection.Write(Copy(Reader.Expected, Index, Piece));
    Inc(Index, Piece);
    Yield;
  end;
  Connection.Close;
  WaitUntil(@AllRead, 'every byte is read');
end;

procedure SlowTick;
begin
  Inc(Ticking);
  Check(Ticking = 1, 'a timer''s handler does not overlap itself');
  Sleep(5);
  Dec(Ticking);
  Inc(Ticks);
  if Ticks = 2 then
    raise Exception.Create('a bad tick');
  if Ticks = 5 then
    FreeAndNil(Timer);
end;

procedure TestTimers;
var
  Began: QWord;

  function Ticked: Boolean;
  begin
    Result := Ticks > 0;
  end;

  function Freed: Boolean;
  begin
    Result := Timer = nil;
  end;

begin
  Timer := TServiceTimer.Create(@SlowTick);
  Timer.After(0);
  Timer.Cancel;
  Sleep(20);
  Check(Ticks = 0, 'a cancelled timer is silent');
  Began := GetTickCount64;
  Timer.After(1);
  Timer.After(50);
  WaitUntil(@Ticked, 'a timer fires');
  Check(GetTickCount64 - Began >= 50, 'at its latest setting');
  Sleep(70);
  Check(Ticks = 1, 'and once');
  Timer.Every(1);
  WaitUntil(@Freed, 'a timer repeats, also after an exception');
  Sleep(20);
  Check(Ticks = 5, 'until its handler frees it');
end;

procedure ComputingTick;
var
  Began: QWord;
begin
  Began := GetTickCount64;
  repeat
  until GetTickCount64 - Began > 15;
  Inc(Ticks);
end;

procedure TestSlowHandlers;
const
  Handlers = 12;
var
  Index, Before: Integer;
begin
  Ticks := 0;
  for Index := 1 to Handlers do
    TServiceTimer.Create(@ComputingTick).After(0);
  repeat
    Before := Ticks;
    Yield;
    Check(Ticks - Before <= 2, 'the rest of the core has a turn between slow handlers');
  until Ticks = Handlers;
end;

procedure TestDatagrams;

  function BothAnswered: Boolean;
  begin
    Result := Answers = 'QUICK from 127.0.0.1:53;SLOW from 127.0.0.1:53;';
  end;

begin
  StartService(TShouter, 53);
  StartService(TAsker, 0, [CoreCount - 1]);
  WaitUntil(@BothAnswered, 'a datagram overtakes one whose handler waits');
end;

begin
  TestStarting;
  TestConnecting;
  TestReading;
  TestTimers;
  TestSlowHandlers;
  TestDatagrams;
  Check(not ShutdownRequested, 'no stop was asked for');
  RequestShutdown;
  WaitForShutdown;
  Check(ShutdownRequested, 'a program can stop itself');
  WriteLn('finished');
end.
