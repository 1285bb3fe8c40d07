{ Services.Pools under seeded callers on two cores, with a server that closes, forgets and refuses connections.
  There are no threads: whenever one caller waits, others take their steps inside that wait. }
program PoolSimulation;

{$include anoa.inc}
{$assertions on}

uses
  BaseUnix, Classes, SysUtils, Anoa.Cores, Services.Deadlines, Services.Pools;

const
  Limits: TPoolLimits = (PerCore: 3; PingAfterMs: 50; MaxIdleMs: 400);
  MaxOpening = 2;

type
  ERefused = class(Exception);
  TOutcome = (Opened, Reused, Refused, TimedOut, Waited, PingFailed, Expired);

  TFake = class(TPooledConnection)
    Core, Generation: Integer;
    Lent, Closed, Forgotten, Failed: Boolean;
    { When it was last known to be alive; -1 before its first use. }
    SeenAt: Int64;
    destructor Destroy; override;
    function IsQuiet: Boolean; override;
    function Ping(Deadline: TDeadline): Boolean; override;
    class function Open(Deadline: TDeadline): TPooledConnection;
  end;

var
  Pool: TConnectionPool;
  Live: TFPList;
  { For each core, the events of those who wait, in the order of their coming. }
  Lines: array[0..CoreCount - 1] of TFPList;
  Opening: array[0..CoreCount - 1] of Integer;
  Generation, Depth: Integer;
  Calm: Boolean;
  Seen: set of TOutcome;

procedure Step; forward;

procedure LetOthersRun;
var
  Core: Integer;
begin
  Core := CurrentCore;
  Inc(Depth);
  if not Calm then
    Step;
  Dec(Depth);
  CurrentCore := Core;
end;

procedure NoteFailure(Fake: TFake);
begin
  Inc(Generation, Ord(Fake.Generation = Generation));
end;

class function TFake.Open(Deadline: TDeadline): TPooledConnection;
var
  Fake: TFake absolute Result;
  Other: Pointer;
  Count: Integer = 0;
begin
  Assert(Deadline > 0);
  if not Calm and (Random(10) = 0) then
    raise ERefused.Create('');
  Fake := TFake.Create;
  Fake.Core := CurrentCore;
  Fake.Generation := PoolSimulation.Generation;
  Fake.SeenAt := -1;
  Live.Add(Fake);
  for Other in Live do
    Inc(Count, Ord(TFake(Other).Core = CurrentCore));
  Assert(Count <= Limits.PerCore, 'too many connections');
  Inc(Opening[CurrentCore]);
  Assert(Opening[CurrentCore] <= MaxOpening, 'too many are being opened');
  LetOthersRun;
  Dec(Opening[CurrentCore]);
end;

destructor TFake.Destroy;
begin
  Assert(not Lent and (Live.Remove(Self) >= 0));
  if Calm or Closed or Failed or (Generation <> PoolSimulation.Generation) then
    Exit;
  Assert(Clock - SeenAt >= Limits.MaxIdleMs, 'a good connection was closed');
  Include(Seen, Expired);
end;

function TFake.IsQuiet: Boolean;
begin
  Assert(Generation = PoolSimulation.Generation, 'an invalidated connection was considered');
  Result := not Closed;
end;

function TFake.Ping(Deadline: TDeadline): Boolean;
begin
  Assert(Clock - SeenAt >= Limits.PingAfterMs, 'a needless ping');
  Assert(Clock - SeenAt < Limits.MaxIdleMs, 'an expired connection was considered');
  Result := not Forgotten;
  if not Result then
  begin
    Clock := Deadline;
    Include(Seen, PingFailed);
    NoteFailure(Self);
  end;
  SeenAt := Clock;
end;

function NewEvent: PRTLEvent;
begin
  Result := AllocMem(SizeOf(Boolean));
  Lines[CurrentCore].Add(Result);
end;

procedure FreeEvent(Event: PRTLEvent);
begin
  Lines[CurrentCore].Remove(Event);
  FreeMem(Event);
end;

procedure SetEvent(Event: PRTLEvent);
begin
  Assert(Lines[CurrentCore].Remove(Event) = 0, 'a caller was overtaken');
  PBoolean(Event)^ := True;
  Include(Seen, Waited);
end;

procedure AwaitEvent(Event: PRTLEvent; TimeoutMs: LongInt);
var
  Deadline: TDeadline;
begin
  Deadline := DeadlineAfter(TimeoutMs);
  while not PBoolean(Event)^ and (Clock < Deadline) do
  begin
    Inc(Clock);
    LetOthersRun;
  end;
end;

{ Nil if it failed. }
function Borrow: TFake;
var
  Deadline: TDeadline;
begin
  Result := nil;
  Deadline := DeadlineAfter(1 + Random(30));
  try
    Result := TFake(Pool.Borrow(Deadline));
  except
    on ERefused do
      Include(Seen, Refused);
    on EPoolTimeout do
    begin
      Assert(Clock >= Deadline);
      Include(Seen, TimedOut);
    end;
  end;
  if Result = nil then
    Exit;
  Assert(not Result.Lent and (Result.Core = CurrentCore));
  if Result.SeenAt < 0 then
    Include(Seen, Opened)
  else
  begin
    Assert(not Result.Closed and (Clock - Result.SeenAt < Limits.PingAfterMs), 'a doubtful connection was lent');
    Include(Seen, Reused);
  end;
  Result.Lent := True;
end;

procedure GiveBack(Fake: TFake);
begin
  CurrentCore := Fake.Core;
  Fake.Lent := False;
  Fake.SeenAt := Clock;
  if Fake.Forgotten then
  begin
    NoteFailure(Fake);
    Pool.Invalidate(Fake);
  end;
  Fake.Failed := Random(10) = 0;
  if Fake.Failed then
    Pool.Discard(Fake)
  else
    Pool.Return(Fake);
end;

procedure Step;
const
  MaxDepth = 8;
var
  Some: TFake = nil;
begin
  CurrentCore := Random(CoreCount);
  if Live.Count > 0 then
    Some := TFake(Live[Random(Live.Count)]);
  case Random(100) of
    0..24:
      if Depth < MaxDepth then
        Borrow;
    25..89:
      if (Some <> nil) and Some.Lent then
        GiveBack(Some);
    90:
      if Some <> nil then
        Some.Closed := True;
    91:
      if Some <> nil then
        Some.Forgotten := True;
  else
    Inc(Clock, Random(100));
  end;
end;

procedure CheckAllPlacesAreFree;
var
  Core, Place: Integer;
begin
  for Core := 0 to CoreCount - 1 do
  begin
    CurrentCore := Core;
    for Place := 1 to Limits.PerCore do
      Assert(Borrow <> nil, 'a place was lost');
    Assert(Borrow = nil, 'a place was gained');
  end;
end;

procedure GiveAllBack;
var
  Index: Integer;
begin
  for Index := Live.Count - 1 downto 0 do
    if TFake(Live[Index]).Lent then
      GiveBack(TFake(Live[Index]));
end;

{ The child neither uses nor closes what it inherits, whether idle or lent. }
procedure CheckACopyStartsAfresh;
var
  Status: LongInt;
begin
  CurrentCore := 0;
  Borrow;
  if FpFork = 0 then
  begin
    Live.Clear;
    CheckAllPlacesAreFree;
    Assert(Live.Count = CoreCount * Limits.PerCore);
    FpExit(0);
  end;
  Assert((FpWait(Status) > 0) and (Status = 0));
end;

var
  Manager: TThreadManager;
  Seed, Count: Integer;
begin
  GetThreadManager(Manager);
  Manager.RTLEventCreate := @NewEvent;
  Manager.RTLEventDestroy := @FreeEvent;
  Manager.RTLEventSetEvent := @SetEvent;
  Manager.RTLEventWaitForTimeout := @AwaitEvent;
  SetThreadManager(Manager);
  Live := TFPList.Create;
  for Count := 0 to CoreCount - 1 do
    Lines[Count] := TFPList.Create;
  for Seed := 1 to 100 do
  begin
    RandSeed := Seed;
    Pool := TConnectionPool.Create(@TFake.Open, Limits, MaxOpening);
    Calm := False;
    for Count := 1 to 3000 do
      Step;
    Calm := True;
    GiveAllBack;
    CheckAllPlacesAreFree;
    GiveAllBack;
    CheckACopyStartsAfresh;
    GiveAllBack;
    Pool.Free;
    Assert(Live.Count = 0, 'a connection was left open');
  end;
  Assert(Seen = [Low(TOutcome)..High(TOutcome)], 'some case never came up');
  WriteLn('finished');
end.
