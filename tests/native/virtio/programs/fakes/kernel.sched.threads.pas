{ Timers that never fire, and sleeps that end at once. }
unit Kernel.Sched.Threads;

{$include kernel.inc}
{$warn 5024 off}

interface

uses
  Kernel.Base.Time, Kernel.Sched.Timers;

const
  RecentNow = 0;

procedure StartTimer(var Timer: TTimer; Deadline: TInstant);
procedure SleepUntil(Deadline: TInstant);

implementation

procedure SleepUntil(Deadline: TInstant);
begin
end;

procedure StartTimer(var Timer: TTimer; Deadline: TInstant);
begin
end;

end.
