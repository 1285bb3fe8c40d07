{ The time by which a client's call must be over. Every wait on the way takes its timeout from it. }
unit Services.Deadlines;

{$include anoa.inc}

interface

const
  { Some millions of years: never reached, and still safe to add to. }
  ForeverMs = Int64(1) shl 56;

type
  { On the clock of GetTickCount64. }
  TDeadline = type Int64;

function DeadlineAfter(DelayMs: Int64): TDeadline;
{ 0 once it has passed. One that is over 24 days away takes more than one wait. }
function MsUntil(Deadline: TDeadline): LongInt;

implementation

uses
  Math, SysUtils;

function DeadlineAfter(DelayMs: Int64): TDeadline;
begin
  Result := Int64(GetTickCount64) + DelayMs;
end;

function MsUntil(Deadline: TDeadline): LongInt;
begin
  Result := EnsureRange(Deadline - Int64(GetTickCount64), 0, High(LongInt));
end;

end.
