{ Takes memory back. After a claim for pages has failed on any core, every core runs the reclaimers in rounds, until
  there has been no shortage for a while. A guest with enough memory never runs them. }
unit Kernel.Sched.Reclaim;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

const
  RoundInterval = 100 * Millisecond;

type
  { Runs in the loop of each core, with the main address space loaded, and must not wait. }
  TReclaimer = procedure;

{ At set-up. }
procedure AddReclaimer(Reclaimer: TReclaimer);
{ Whether something was refused since the last round or so. The rounds that follow only keep watch. }
function ShortageGoesOn: Boolean;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Panics, Kernel.Mem.Heap, Kernel.Mem.Objects, Kernel.Mem.Pressure,
  Kernel.Mem.Stacks, Kernel.Mem.Vm.Spaces, Kernel.Sched.Threads, Kernel.Sched.Timers, Kernel.Smp.Messages;

const
  { Long enough to know who has stalled by the time that a refused client tries again. }
  WatchTime = 1500 * Millisecond;

type
  TRounds = record
    Start: TMessage;
    Timer: TTimer;
    { 1 from when Start is posted until the last round. }
    Active: LongInt;
  end;

var
  Rounds: specialize TCoreLocal<TRounds>;
  Reclaimers: array[0..7] of TReclaimer;
  ReclaimerCount: Integer;
  LastShortage: TInstant = -WatchTime;

procedure AddReclaimer(Reclaimer: TReclaimer);
begin
  if ReclaimerCount = Length(Reclaimers) then
    Panic(['there are more than ', ReclaimerCount, ' reclaimers']);
  Reclaimers[ReclaimerCount] := Reclaimer;
  Inc(ReclaimerCount);
end;

function ShortageGoesOn: Boolean;
begin
  Result := MonotonicNow - LastShortage < 2 * RoundInterval;
end;

{ The caches come last, since the others free into them. }
procedure RunRound(Unused: Pointer);
var
  Own: ^TRounds;
  Index: Integer;
begin
  LoadSpace(@MainSpace);
  for Index := 0 to ReclaimerCount - 1 do
    Reclaimers[Index]();
  if ShortageGoesOn then
  begin
    TrimHeap;
    TrimStacks;
    TrimObjects;
  end;
  Own := Rounds.Here;
  Own^.Timer.Handler := @RunRound;
  if MonotonicNow - LastShortage < WatchTime then
    StartTimer(Own^.Timer, MonotonicNow + RoundInterval)
  else
    Own^.Active := 0;
end;

procedure BeginRounds(Unused: PMessage);
begin
  RunRound(nil);
end;

{ A core that ends its rounds just now misses this, and is started by the next shortage. }
procedure NoteShortage;
var
  Core: Integer;
  Other: ^TRounds;
begin
  if MonotonicNow - LastShortage < RoundInterval div 4 then
    Exit;
  LastShortage := MonotonicNow;
  for Core := 0 to CoreTotal - 1 do
  begin
    Other := Rounds.OnCore(Core);
    if InterlockedExchange(Other^.Active, 1) = 0 then
    begin
      Other^.Start.Handler := @BeginRounds;
      Post(Core, @Other^.Start);
    end;
  end;
end;

initialization
  Rounds.Reserve;
  OnShortage := @NoteShortage;
end.
