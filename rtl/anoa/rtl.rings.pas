{ The order of a channel's slots: a bounded lock-free queue for any number of senders and receivers. A thread
  claims a slot, copies its value, and then passes the slot on. Only waiting goes through the kernel. }
unit Rtl.Rings;

{$include anoa.inc}

interface

const
  NoSlot = -1;

type
  TRingEnd = (Sending, Receiving);

  TRing = record
  strict private type
    TEnd = record
      { How many slots have been claimed at this end. The sending end also carries ClosedMark. }
      Position: Int64;
      Sleepers, WakeUps: LongInt;
      OwnCacheLine: array[1..48] of Byte;
    end;
  strict private
    { A slot's turn is twice the position that may send to it next, plus one once that has been sent. }
    FTurns: array of Int64;
    FEnds: array[TRingEnd] of TEnd;
    function TurnsAhead(Side: TRingEnd; Position: Int64): Int64;
    function TryClaim(Side: TRingEnd): SizeInt;
    function IsOver(Side: TRingEnd): Boolean;
    procedure Wake(Side: TRingEnd; Count: Integer);
  public
    procedure Init(Capacity: SizeInt);
    { NoSlot if the time runs out, or the ring is closed and, for receiving, empty. Negative is no timeout. }
    function Claim(Side: TRingEnd; TimeoutMs: Integer): SizeInt;
    procedure PassOn(Side: TRingEnd; Slot: SizeInt);
    procedure Close;
    function IsClosed: Boolean;
  end;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Time, Kernel.Process, Kernel.Sched.Waiting;

const
  ClosedMark = Int64(1) shl 62;

procedure TRing.Init(Capacity: SizeInt);
var
  Slot: SizeInt;
begin
  SetLength(FTurns, Capacity);
  for Slot := 0 to Capacity - 1 do
    FTurns[Slot] := 2 * Slot;
end;

function TRing.IsClosed: Boolean;
begin
  Result := FEnds[Sending].Position >= ClosedMark;
end;

{ 0 if it is this position's turn, and negative if that has yet to come. }
function TRing.TurnsAhead(Side: TRingEnd; Position: Int64): Int64;
begin
  if Position >= ClosedMark then
    Exit(-1);
  Result := FTurns[Position mod Length(FTurns)] - (2 * Position + Ord(Side));
end;

function TRing.TryClaim(Side: TRingEnd): SizeInt;
var
  Position, Ahead: Int64;
begin
  repeat
    Position := FEnds[Side].Position;
    Ahead := TurnsAhead(Side, Position);
    if Ahead < 0 then
      Exit(NoSlot);
  until (Ahead = 0) and (InterlockedCompareExchange64(FEnds[Side].Position, Position + 1, Position) = Position);
  Result := Position mod Length(FTurns);
end;

function TRing.IsOver(Side: TRingEnd): Boolean;
begin
  Result := IsClosed and ((Side = Sending) or (FEnds[Receiving].Position = FEnds[Sending].Position - ClosedMark));
end;

function TRing.Claim(Side: TRingEnd; TimeoutMs: Integer): SizeInt;
var
  WakeUps: LongInt;
  InTime: Boolean = True;
  Deadline: TInstant = Never;
begin
  Result := TryClaim(Side);
  if (Result <> NoSlot) or (TimeoutMs = 0) then
    Exit;
  if TimeoutMs > 0 then
    Deadline := MonotonicNow + TimeoutMs * Millisecond;
  while (Result = NoSlot) and InTime and not IsOver(Side) do
  begin
    WakeUps := FEnds[Side].WakeUps;
    { Being atomic, this keeps the second look from passing it: either we see the slot, or PassOn sees us. }
    InterlockedIncrement(FEnds[Side].Sleepers);
    Result := TryClaim(Side);
    if (Result = NoSlot) and not IsOver(Side) then
      InTime := ProgramFutexWait(FEnds[Side].WakeUps, WakeUps, Deadline);
    InterlockedDecrement(FEnds[Side].Sleepers);
    if Result = NoSlot then
      Result := TryClaim(Side);
  end;
end;

procedure TRing.Wake(Side: TRingEnd; Count: Integer);
begin
  InterlockedIncrement(FEnds[Side].WakeUps);
  FutexWake(FEnds[Side].WakeUps, Count);
end;

procedure TRing.PassOn(Side: TRingEnd; Slot: SizeInt);
var
  Waiting: TRingEnd;
begin
  { Atomic for its barrier: the loads of Sleepers must not pass this store. }
  if Side = Sending then
    InterlockedIncrement64(FTurns[Slot])
  else
    InterlockedExchangeAdd64(FTurns[Slot], 2 * Length(FTurns) - 1);
  { Slots may be passed on out of order, and a wake-up then comes too early. So each end also wakes its own. }
  for Waiting := Low(TRingEnd) to High(TRingEnd) do
    if FEnds[Waiting].Sleepers > 0 then
      if IsOver(Waiting) then
        Wake(Waiting, MaxInt)
      else if TurnsAhead(Waiting, FEnds[Waiting].Position) >= 0 then
        Wake(Waiting, 1);
end;

procedure TRing.Close;
var
  Position: Int64;
begin
  repeat
    Position := FEnds[Sending].Position;
  until InterlockedCompareExchange64(FEnds[Sending].Position, Position or ClosedMark, Position) = Position;
  Wake(Sending, MaxInt);
  Wake(Receiving, MaxInt);
end;

end.
