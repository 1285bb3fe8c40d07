{ Services that show each promise of Anoa.Service to a client: commands in lines on port 80, a stream that
  OnWritable feeds on 81, one connection at a time on 82, and echo on 83. }
program ServiceProbe;

uses
  SysUtils, Anoa.Cores, Anoa.Service, FinalWords;

const
  StreamSize = 4 * 1024 * 1024;

type
  { Says when it is freed. }
  TState = class
    Name: string;
    Handlers, Remaining, DeadlineAtEnd: Integer;
    Fed: TConnection;
    Feeder: TServiceTimer;
    procedure Feed;
    destructor Destroy; override;
  end;

  TProbe = class(TMicroservice)
    procedure OnStart; override;
    procedure OnAccept(Connection: TConnection); override;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnTimeout(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
    procedure OnStop; override;
    procedure Dial(const Address: string);
    procedure Obey(Connection: TConnection; const Verb, Argument: string);
  end;

  TShouter = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

  TStreamer = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
    procedure OnWritable(Connection: TConnection); override;
  end;

  TEcho = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TExclusive = class(TEcho)
    procedure OnStart; override;
  end;

threadvar
  Token: Integer;

var
  Gate: TRTLCriticalSection;
  Released: Boolean;
  Inside, Waiting: LongInt;
  Tracked: TConnection;
  TrackedCore: Integer;

procedure TState.Feed;
begin
  Fed.Write(StringOfChar('f', 100000));
end;

destructor TState.Destroy;
begin
  Feeder.Free;
  if Name <> '' then
    WriteLn('freed ', Name);
  inherited Destroy;
end;

function StateOf(Connection: TConnection): TState;
begin
  Result := TState(Connection.Data);
end;

procedure Compute(Milliseconds: QWord);
var
  Began: QWord;
begin
  Began := GetTickCount64;
  while GetTickCount64 - Began < Milliseconds do
    ;
end;

procedure WaitForRelease;
begin
  InterlockedIncrement(Waiting);
  while not Released do
    Sleep(10);
  InterlockedDecrement(Waiting);
end;

{ Waits until the peer has gone or finished. }
procedure Outlast(Connection: TConnection);
begin
  InterlockedIncrement(Waiting);
  while Connection.Connected and not Connection.PeerFinished do
    Sleep(10);
  InterlockedDecrement(Waiting);
end;

procedure Track(Connection: TConnection);
begin
  Tracked := Connection;
  TrackedCore := CurrentCore;
end;

procedure CountUnread(Count: Pointer);
begin
  PSizeInt(Count)^ := Tracked.Available;
end;

function Unread: SizeInt;
begin
  CallOn(TrackedCore, @CountUnread, @Result);
end;

{ Waits inside try, except and a critical section, and reports what it then sees of its own. }
function Overlap(Own: Integer): string;
begin
  Token := Own;
  try
    try
      Sleep(20 + Own mod 30);
      raise Exception.Create(IntToStr(Own));
    finally
      Sleep(Own mod 7);
    end;
  except
    Sleep(Own mod 11);
    Result := Exception(ExceptObject).Message;
  end;
  EnterCriticalSection(Gate);
  Inc(Inside);
  Sleep(1);
  Result := Format('%s %d %d', [Result, Token, Inside]);
  Dec(Inside);
  LeaveCriticalSection(Gate);
end;

procedure WriteElsewhere(Connection: Pointer);
begin
  TConnection(Connection).Write('wrong');
end;

{ Writes from outside the connection's handlers, for as long as it lasts. }
procedure Feed(Connection: TConnection);
begin
  StateOf(Connection).Fed := Connection;
  StateOf(Connection).Feeder := TServiceTimer.Create(@StateOf(Connection).Feed);
  StateOf(Connection).Feeder.Every(20);
end;

procedure Flood(Connection: TConnection);
var
  Block: string;
begin
  Block := StringOfChar('f', 100000);
  repeat
    Connection.Write(Block);
  until False;
end;

{ Writes and waits until the peer has gone. }
procedure Gush(Connection: TConnection);
begin
  repeat
    Connection.Write(StringOfChar('g', 100000));
  until not Connection.WaitUntilPending(1000, 0);
  WriteLn('gush ended');
end;

{ The connection that it opens takes commands like any other. }
procedure TProbe.Dial(const Address: string);
var
  Connection: TConnection;
begin
  Connection := Connect(Address, 9000);
  OnAccept(Connection);
  Connection.Write('dialled'#10);
end;

procedure TProbe.Obey(Connection: TConnection; const Verb, Argument: string);
var
  Number: Integer;
  Reply: string;
begin
  Number := StrToIntDef(Argument, 0);
  Reply := 'ok';
  case Verb of
    'name': StateOf(Connection).Name := Argument;
    'say': Reply := Argument;
    'length': Reply := IntToStr(Length(Argument));
    'who': Reply := Format('%s %d', [Connection.RemoteAddress, Int64(Connection.RemotePort)]);
    'core': Reply := IntToStr(CurrentCore);
    'sleep': Sleep(Number);
    'compute': Compute(Number);
    'hold': WaitForRelease;
    'await': Connection.WaitForData(0);
    'outlast': Outlast(Connection);
    'track': Track(Connection);
    'unread': Reply := IntToStr(Unread);
    'waiting': Reply := IntToStr(Waiting);
    'release': Released := Number = 1;
    'released': Reply := BoolToStr(Released, 'yes', 'no');
    'overlap': Reply := Overlap(Number);
    'raise': raise Exception.Create(Argument);
    'timeout': Connection.TimeoutMs := Number;
    'deadline': Connection.SetDeadline(Number);
    'deadline-at-end': StateOf(Connection).DeadlineAtEnd := Number;
    'keep': Connection.KeepOpen := True;
    'busy': Connection.Busy := Number = 1;
    'fill', 'last': Reply := StringOfChar('x', Number);
    'halt': Halt(Number);
    'abort': Connection.Abort;
    'elsewhere': CallOn(1 - CurrentCore, @WriteElsewhere, Connection);
    'dial': Dial(Argument);
    'feed': Feed(Connection);
    'flood': Flood(Connection);
    'gush': Gush(Connection);
    'shout': Connection.HandOver(TShouter);
    'stopping': Reply := BoolToStr(ShutdownRequested, 'yes', 'no');
  else
    Reply := 'unknown';
  end;
  Connection.Write(Reply + #10);
  if Verb = 'last' then
  begin
    Connection.Close;
    Connection.Write('too late');
  end;
end;

procedure TProbe.OnStart;
begin
  WriteLn('started on ', CurrentCore);
end;

procedure TProbe.OnAccept(Connection: TConnection);
begin
  Connection.Data := TState.Create;
end;

procedure TProbe.OnReceive(Connection: TConnection);
var
  Line: string;
  Space: SizeInt;
begin
  Inc(StateOf(Connection).Handlers);
  try
    if StateOf(Connection).Handlers > 1 then
      Connection.Write('events overlap'#10);
    if Connection.ReadLine(Line, 1000000) then
    begin
      Space := Pos(' ', Line + ' ');
      Obey(Connection, Copy(Line, 1, Space - 1), Copy(Line, Space + 1, MaxInt));
    end;
    if Connection.KeepOpen and Connection.PeerFinished and (Connection.Available = 0) then
    begin
      Connection.Write('you have finished'#10);
      Connection.SetDeadline(StateOf(Connection).DeadlineAtEnd);
    end;
  finally
    Dec(StateOf(Connection).Handlers);
  end;
end;

procedure TProbe.OnTimeout(Connection: TConnection);
begin
  Connection.Write('timed out'#10);
  inherited OnTimeout(Connection);
end;

procedure TProbe.OnClose(Connection: TConnection);
begin
  if StateOf(Connection).Name <> '' then
    WriteLn('closed ', StateOf(Connection).Name, ' with ', StateOf(Connection).Handlers, ' handlers');
  if StateOf(Connection).Name = 'stubborn' then
    raise Exception.Create('raised in OnClose');
end;

procedure TProbe.OnStop;
begin
  WriteLn('stopped on ', CurrentCore);
end;

procedure TShouter.OnAccept(Connection: TConnection);
begin
  Connection.Write('SHOUTING'#10);
end;

procedure TShouter.OnReceive(Connection: TConnection);
begin
  Connection.Write(UpperCase(Connection.ReadAll));
end;

procedure TShouter.OnClose(Connection: TConnection);
begin
  WriteLn('shouter closed');
end;

procedure TStreamer.OnAccept(Connection: TConnection);
begin
  Connection.Data := TState.Create;
  StateOf(Connection).Remaining := StreamSize;
  OnWritable(Connection);
end;

procedure TStreamer.OnWritable(Connection: TConnection);
const
  Piece = 32768;
begin
  Dec(StateOf(Connection).Remaining, Piece);
  Connection.Write(StringOfChar(Chr(StateOf(Connection).Remaining div Piece), Piece));
  if StateOf(Connection).Remaining = 0 then
    Connection.Close;
end;

procedure TEcho.OnReceive(Connection: TConnection);
var
  Bytes: PChar;
  Count: SizeInt;
begin
  Bytes := Connection.Peek(Count);
  Connection.Write(Bytes^, Count);
  Connection.Consume(Count);
end;

procedure TExclusive.OnStart;
begin
  MaxConnections := 1;
end;

begin
  InitCriticalSection(Gate);
  StartService(TStreamer, 81);
  StartService(TExclusive, 82, [CoreCount - 1]);
  StartService(TEcho, 83);
  StartService(TProbe, 80);
  while ParamStr(1) = 'heedless' do
    Sleep(1000);
  WaitForShutdown;
  WriteLn('drained');
end.
