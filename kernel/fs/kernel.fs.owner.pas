{ The file system has one owner: all its work runs on one core, so it needs no lock. Operations overlap there only
  while one waits for a device. }
unit Kernel.Fs.Owner;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes;

const
  OwnerCore = 0;

type
  TOperation = function: TOutcome is nested;

{ Runs the operation on the owner's core while the calling thread waits. }
function OnOwner(Operation: TOperation): TOutcome;
{ For a close, which may not fail: waits for the memory that the trip takes. }
procedure InsistOnOwner(Operation: TOperation);

implementation

uses
  Kernel.Time, Kernel.Sched.Threads, Kernel.Sched.Waiting;

type
  PErrand = ^TErrand;
  TErrand = record
    Operation: TOperation;
    Outcome: TOutcome;
  end;

procedure RunErrand(Errand: Pointer);
begin
  PErrand(Errand)^.Outcome := PErrand(Errand)^.Operation();
end;

function OnOwner(Operation: TOperation): TOutcome;
var
  Errand: TErrand;
begin
  Errand.Operation := Operation;
  if not CallOnCore(OwnerCore, @RunErrand, @Errand) then
    Exit(NoMemory);
  Result := Errand.Outcome;
end;

procedure InsistOnOwner(Operation: TOperation);
begin
  while OnOwner(Operation) = NoMemory do
    SleepUntil(RecentNow + Millisecond);
end;

end.
