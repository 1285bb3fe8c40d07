{ A process is all that a program has of the kernel. The program runs as the main process; an isolated handler runs in
  a sandbox, which is a copy of a snapshot of it, and can be killed. }
unit Kernel.Process;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

type
  TEnding = (Returned, TimeRanOut, StackRanOut, MemoryRanOut, Corrupted);

  PProcess = ^TProcess;
  TProcess = record
    { The current folder's path, from AllocateObject; nil for the root. Only the file system's core touches it. }
    Folder: PChar;
    Umask: Word;
    { Unless it is Returned, the process is being killed. }
    Ending: TEnding;
    { What the process has tried to do and may not. }
    Forbidden: PChar;
    { A sandbox's part of LeaveKernel. }
    BeforeReturn: TProcedure;
  end;

function CurrentProcess: PProcess;
function InSandbox: Boolean;

{ For each way back to the program after a call that may have waited, once the thread holds nothing of the kernel's.
  A process that has been killed does not return, and one that has tried something forbidden gets an exception. }
procedure LeaveKernel;
{ True in a sandbox, which must start nothing that outlives it. LeaveKernel then names the action. }
function IsForbidden(Action: PChar): Boolean;
{ Both in one, for the run-time library. }
procedure Forbid(Action: PChar);
{ Ends a sandbox for lack of memory. In the main process it returns. }
procedure KillForLackOfMemory;
{ Sandboxes stop short of the last pages: other threads cannot survive a fault that finds none. }
function HandlersMayTakePages: Boolean;

{ YieldThread and FutexWait for the program's own locks and channels. They leave the kernel. }
procedure ProgramYield;
function ProgramFutexWait(var Word: LongInt; Expected: LongInt; Deadline: TInstant = Never): Boolean;

implementation

uses
  Kernel.Mem.Pages, Kernel.Sched.Threads, Kernel.Sched.Waiting;

var
  MainProcess: TProcess = (Folder: nil; Umask: &022; Ending: Returned; Forbidden: nil; BeforeReturn: nil);

function CurrentProcess: PProcess;
begin
  Result := CurrentThread^.Process;
  if Result = nil then
    Result := @MainProcess;
end;

function InSandbox: Boolean;
begin
  Result := CurrentThread^.Process <> nil;
end;

procedure LeaveKernel;
begin
  if InSandbox then
    CurrentProcess^.BeforeReturn();
end;

function IsForbidden(Action: PChar): Boolean;
begin
  Result := InSandbox;
  if Result then
    CurrentProcess^.Forbidden := Action;
end;

procedure Forbid(Action: PChar);
begin
  if IsForbidden(Action) then
    LeaveKernel;
end;

procedure KillForLackOfMemory;
begin
  if not InSandbox then
    Exit;
  CurrentProcess^.Ending := MemoryRanOut;
  LeaveKernel;
end;

function HandlersMayTakePages: Boolean;
begin
  Result := CanSpare(0, ReservedPages div 4);
end;

procedure ProgramYield;
begin
  YieldThread;
  LeaveKernel;
end;

function ProgramFutexWait(var Word: LongInt; Expected: LongInt; Deadline: TInstant): Boolean;
begin
  if not InSandbox then
    Exit(FutexWait(Word, Expected, Deadline));
  if Deadline = Never then
    Forbid('Waiting for another thread');
  SleepUntil(Deadline);
  LeaveKernel;
  Result := False;
end;

end.
