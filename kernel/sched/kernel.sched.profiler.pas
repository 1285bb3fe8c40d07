{ Tells the host where each busy core stands, some hundred times a second. The builder's --profile links it. }
unit Kernel.Sched.Profiler;

{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Unwind, Kernel.Base.Time, Kernel.Console, Kernel.Sched.Watchdog;

const
  { Not a round number, so that the samples keep no step with the program's own timers. }
  Interval = 1997 * Microsecond;

procedure TakeSample(const Position: TPosition);
var
  Trace: TBacktrace;
begin
  Unwind(Position, Trace);
  SendSample(@Trace.Addresses, Trace.Count * SizeOf(CodePointer));
end;

initialization
  InstallSampler(@TakeSample, Interval);
end.
