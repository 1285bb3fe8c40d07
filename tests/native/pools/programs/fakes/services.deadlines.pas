{ Deadlines on a clock that the test moves. }
unit Services.Deadlines;

{$include anoa.inc}

interface

type
  TDeadline = type Int64;

var
  Clock: Int64;

function DeadlineAfter(DelayMs: Int64): TDeadline;
function MsUntil(Deadline: TDeadline): LongInt;

implementation

function DeadlineAfter(DelayMs: Int64): TDeadline;
begin
  Result := Clock + DelayMs;
end;

function MsUntil(Deadline: TDeadline): LongInt;
begin
  Result := Ord(Deadline > Clock) * (Deadline - Clock);
end;

end.
