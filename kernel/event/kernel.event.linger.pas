{ Keeps the machine running at the program's end until the peers have what was sent to them before a close, as an
  operating system would after a process has gone. }
unit Kernel.Event.Linger;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

{ Returns the end of the time that stopping may take. Only the first call starts it. }
function BeginGracePeriod: TInstant;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Boot.Launch, Kernel.Net.Transports, Kernel.Sched.Threads;

const
  DefaultGraceSeconds = 10;
  MaxGraceSeconds = 365 * 24 * 3600;
  { Even after the grace period, resets and last replies get the time to leave. }
  LastChance = 100 * Millisecond;

var
  GraceEnd: TInstant;

function BeginGracePeriod: TInstant;
var
  Seconds: Int64;
begin
  if GraceEnd = 0 then
  begin
    Seconds := NumericOption('anoa.grace', DefaultGraceSeconds);
    if Seconds > MaxGraceSeconds then
      Seconds := MaxGraceSeconds;
    GraceEnd := MonotonicNow + Seconds * Second;
  end;
  Result := GraceEnd;
end;

procedure WaitForDelivery;
var
  Deadline: TInstant;
  Core: Integer;
begin
  Deadline := MonotonicNow + LastChance;
  if BeginGracePeriod > Deadline then
    Deadline := GraceEnd;
  { One pause in any case, for resets, which nothing counts. }
  SleepUntil(MonotonicNow + Millisecond);
  for Core := 0 to CoreTotal - 1 do
    while (LingeringStreamsOn(Core) > 0) and (MonotonicNow < Deadline) do
      SleepUntil(MonotonicNow + Millisecond);
end;

finalization
  WaitForDelivery;
end.
