{ Tells the host where each busy core stands, some hundred times a second. The builder's --profile links it. }
unit Kernel.Profiler;

{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Unwind, Kernel.Console, Kernel.Sched.Alarm, Kernel.Time;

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
