{ The use of the core's one hardware timer. It wakes a halted core for its next deadline, and while threads run it
  drives the watchdog, which reports one that never yields. An idle core has no tick. }
unit Kernel.Sched.Watchdog;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Unwind, Kernel.Base.Time;

type
  TSampler = procedure(const Position: TPosition);

procedure SetUpWatchdog;
{ Before the loop lets threads run. }
procedure WatchThreads;
{ Before the core halts, with interrupts disabled. }
procedure ArmWakeUp(WakeAt: TInstant);
procedure HandleTimerInterrupt(const Position: TPosition);
{ In a trap: looks in again within this time. }
procedure HurryWatchdog(Delay: TDuration);
{ From now on it looks in at least this often, on each core that is not halted. }
procedure WatchEvery(Interval: TDuration);
{ In the timer's interrupt: for how long the running thread has held the core, at least. }
function LengthOfTurn: TDuration;
{ For a profiler: Sampler is called in an interrupt at this interval, on each core that is not halted. }
procedure InstallSampler(Sampler: TSampler; Interval: TDuration);

implementation

uses
  Kernel.Arch.Apic, Kernel.Arch.Clock, Kernel.Arch.Cpu, Kernel.Base.Cores, Kernel.Sched.Reports, Kernel.Sched.Threads;

const
  LongestTurn = 1 * Second;

type
  TWatchdog = record
    { Setting the timer costs an exit to the hypervisor, so one that rings soon enough is left alone. }
    RingsAt: TInstant;
    IsSet, Watching, Hurried: Boolean;
    TurnBegan: TInstant;
    { Counted in rings, so that a machine which the host has held up is not blamed. }
    TurnLength: TDuration;
  end;

var
  Watchdog: specialize TCoreLocal<TWatchdog>;
  WatchInterval: TDuration = 200 * Millisecond;
  TakeSample: TSampler;

procedure SetUpWatchdog;
begin
  Watchdog.Reserve;
end;

procedure RingBy(var Own: TWatchdog; Deadline: TInstant);
begin
  if (Deadline = Never) or (Own.IsSet and (Own.RingsAt <= Deadline)) then
    Exit;
  Own.IsSet := True;
  Own.RingsAt := Deadline;
  StartApicTimer(Deadline - MonotonicNow);
end;

procedure WatchThreads;
var
  Own: ^TWatchdog;
  WereEnabled: Boolean;
begin
  Own := Watchdog.Here;
  if Own^.Watching then
    Exit;
  WereEnabled := DisableInterrupts;
  Own^.Watching := True;
  RingBy(Own^, RecentNow + WatchInterval);
  RestoreInterrupts(WereEnabled);
end;

procedure ArmWakeUp(WakeAt: TInstant);
begin
  Watchdog.Here^.Watching := False;
  RingBy(Watchdog.Here^, WakeAt);
end;

procedure HurryWatchdog(Delay: TDuration);
begin
  Watchdog.Here^.Hurried := True;
  RingBy(Watchdog.Here^, MonotonicNow + Delay);
end;

procedure WatchEvery(Interval: TDuration);
begin
  if Interval < WatchInterval then
    WatchInterval := Interval;
end;

function LengthOfTurn: TDuration;
begin
  Result := Watchdog.Here^.TurnLength;
end;

procedure ReportStall(const Position: TPosition);
var
  Trace: TBacktrace;
begin
  CurrentThread^.WasReportedStalling := True;
  Unwind(Position, Trace);
  Report(['a thread has held its core for over a second without yielding; nothing else runs there meanwhile'], Trace);
end;

procedure HandleTimerInterrupt(const Position: TPosition);
var
  Own: ^TWatchdog;
begin
  Own := Watchdog.Here;
  Own^.IsSet := False;
  if not Own^.Watching then
    Exit;
  if Assigned(TakeSample) then
    TakeSample(Position);
  if not Own^.Hurried then
    Inc(Own^.TurnLength, WatchInterval);
  Own^.Hurried := False;
  if Own^.TurnBegan <> RecentNow then
  begin
    Own^.TurnBegan := RecentNow;
    Own^.TurnLength := 0;
  end;
  if (Own^.TurnLength >= LongestTurn) and not CurrentThread^.WasReportedStalling then
    ReportStall(Position);
  RingBy(Own^, MonotonicNow + WatchInterval);
end;

procedure InstallSampler(Sampler: TSampler; Interval: TDuration);
begin
  TakeSample := Sampler;
  WatchInterval := Interval;
end;

end.
