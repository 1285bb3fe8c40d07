{ Keeps the machine running at the program's end until the peers have what was sent to them before a close, as an
  operating system would after a process has gone. }
unit Kernel.Event.Linger;

{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Time, Kernel.Boot.Shutdown, Kernel.Net.Transports, Kernel.Sched.Threads;

const
  { Even after the grace period, resets and last replies get the time to leave. }
  LastChance = 100 * Millisecond;

procedure WaitForDelivery;
var
  Deadline: TInstant;
  Core: Integer;
begin
  Deadline := MonotonicNow + LastChance;
  if BeginGracePeriod > Deadline then
    Deadline := BeginGracePeriod;
  { One pause in any case, for resets, which nothing counts. }
  SleepUntil(MonotonicNow + Millisecond);
  for Core := 0 to CoreTotal - 1 do
    while (LingeringStreamsOn(Core) > 0) and (MonotonicNow < Deadline) do
      SleepUntil(MonotonicNow + Millisecond);
end;

finalization
  WaitForDelivery;
end.
