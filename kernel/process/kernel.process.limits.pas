{ What the rest of the system knows of isolation (Kernel.Process.Sandboxes): a thread may be confined, and then has
  a time limit and must start nothing that outlives it. For all other threads these routines do nothing. }
unit Kernel.Process.Limits;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

type
  PConfinement = ^TConfinement;
  TConfinement = record
    GiveUpAt: TInstant;
    Check: TProcedure;
    { What the thread has tried to do and may not. Check raises an exception for it. }
    Forbidden: PChar;
    { Check ends it for lack of memory. }
    Starved: Boolean;
  end;

{ The deadline for a wait that a time limit may cut short. }
function Bounded(Deadline: TInstant): TInstant;
{ Call it where the thread holds nothing of the kernel's: it may not return. }
procedure CheckConfinement;
{ Raises an exception that names the action. }
procedure Forbid(Action: PChar);
{ Handlers stop short of the last pages: other threads cannot survive a fault that finds none. }
function HandlersMayTakePages: Boolean;
{ Ends the handler for lack of memory. }
procedure StarveIfConfined;
procedure YieldAndCheck;
{ FutexWait for a word in the program's memory. A confined thread has its own copy, which nobody will change. }
function WaitForProgram(var Word: LongInt; Expected: LongInt; Deadline: TInstant = Never): Boolean;

implementation

uses
  Kernel.Mem.Pages, Kernel.Sched.Threads, Kernel.Sched.Waiting;

function Own: PConfinement; inline;
begin
  Result := CurrentThread^.Confinement;
end;

function Bounded(Deadline: TInstant): TInstant;
begin
  Result := Deadline;
  if (Own <> nil) and (Own^.GiveUpAt < Deadline) then
    Result := Own^.GiveUpAt;
end;

procedure CheckConfinement;
begin
  if Own <> nil then
    Own^.Check();
end;

procedure Forbid(Action: PChar);
begin
  if Own = nil then
    Exit;
  Own^.Forbidden := Action;
  Own^.Check();
end;

function HandlersMayTakePages: Boolean;
begin
  Result := CanSpare(0, ReservedPages div 4);
end;

procedure StarveIfConfined;
begin
  if Own = nil then
    Exit;
  Own^.Starved := True;
  Own^.Check();
end;

procedure YieldAndCheck;
begin
  YieldThread;
  CheckConfinement;
end;

function WaitForProgram(var Word: LongInt; Expected: LongInt; Deadline: TInstant): Boolean;
begin
  if Own = nil then
    Exit(FutexWait(Word, Expected, Deadline));
  if Deadline = Never then
    Forbid('Waiting for another thread');
  SleepUntil(Bounded(Deadline));
  CheckConfinement;
  Result := False;
end;

end.
