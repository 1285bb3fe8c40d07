{ What Spawn and CallOn run: a routine on a new thread of a chosen core. }
unit Rtl.Tasks;

{$include anoa.inc}

interface

uses
  Kernel.Sched.Threads;

type
  { Counted, so that it goes when both the thread and the last TTask have. }
  IJoinable = interface
    procedure Join;
  end;

{ Raises unless the guest has this core. }
procedure CheckCore(Core: Integer);
function StartTask(Core: Integer; Routine: TThreadEntry; Argument: Pointer): IJoinable;
procedure CallAndWait(Core: Integer; Routine: TThreadEntry; Argument: Pointer);

implementation

uses
  SysUtils, Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Time, Kernel.Mem.Pages, Kernel.Process,
  Kernel.Sched.Waiting, Rtl.Threads;

type
  TCompletion = record
  strict private
    FState: LongInt;
  public
    procedure Wait;
    procedure Announce;
  end;

  TRunningTask = class(TInterfacedObject, IJoinable)
    Routine: TThreadEntry;
    Argument: Pointer;
    Completion: TCompletion;
    procedure Join;
  end;

  TCall = record
    Routine: TThreadEntry;
    Argument: Pointer;
    Completion: TCompletion;
    Failure: TObject;
    FailedAt: CodePointer;
  end;

const
  Unfinished = 0;
  Awaited = 1;
  Finished = 2;

procedure TCompletion.Wait;
begin
  while InterlockedCompareExchange(FState, Awaited, Unfinished) <> Finished do
    ProgramFutexWait(FState, Awaited);
end;

procedure TCompletion.Announce;
begin
  if InterlockedExchange(FState, Finished) = Awaited then
    FutexWake(FState);
end;

procedure CheckCore(Core: Integer);
begin
  if (Core < 0) or (Core >= CoreTotal) then
    raise EArgumentOutOfRangeException.CreateFmt('there is no core %d: this guest has cores 0 to %d',
      [Core, CoreTotal - 1]);
end;

{ Nothing is dropped: whoever starts threads faster than a core gets to them sleeps until it has caught up. }
function Launch(Core: Integer; Entry: TThreadEntry; Argument: Pointer; const Name: ShortString): Boolean;
const
  MostUnstarted = 1024;
begin
  { Every core reads this for each reference count, so it is not written again. }
  if not IsMultiThread then
    IsMultiThread := True;
  if UnstartedThreadsOn(Core) >= MostUnstarted then
    repeat
      SleepUntil(MonotonicNow + 200 * Microsecond);
    until (UnstartedThreadsOn(Core) < MostUnstarted div 2) or MemoryIsShort;
  Result := StartProgramThread(Core, Entry, Argument, Name);
end;

procedure TRunningTask.Join;
begin
  Completion.Wait;
end;

procedure RunTask(Argument: Pointer);
var
  Task: TRunningTask absolute Argument;
begin
  Task.Routine(Task.Argument);
  Task.Completion.Announce;
  Task._Release;
end;

function StartTask(Core: Integer; Routine: TThreadEntry; Argument: Pointer): IJoinable;
var
  Task: TRunningTask;
begin
  Forbid('Spawn');
  CheckCore(Core);
  Task := TRunningTask.Create;
  Result := Task;
  Task.Routine := Routine;
  Task.Argument := Argument;
  Task._AddRef;
  if not Launch(Core, @RunTask, Task, 'task') then
  begin
    Task._Release;
    OutOfMemoryError;
  end;
end;

procedure RunCall(Argument: Pointer);
var
  Call: ^TCall absolute Argument;
begin
  try
    Call^.Routine(Call^.Argument);
  except
    Call^.FailedAt := ExceptAddr;
    Call^.Failure := TObject(AcquireExceptionObject);
  end;
  Call^.Completion.Announce;
end;

procedure CallAndWait(Core: Integer; Routine: TThreadEntry; Argument: Pointer);
var
  Call: TCall;
begin
  Forbid('CallOn');
  CheckCore(Core);
  if Core = CoreIndex then
  begin
    Routine(Argument);
    Exit;
  end;
  Call := Default(TCall);
  Call.Routine := Routine;
  Call.Argument := Argument;
  if not Launch(Core, @RunCall, @Call, 'call') then
    OutOfMemoryError;
  Call.Completion.Wait;
  if Call.Failure <> nil then
    raise Call.Failure at Call.FailedAt;
end;

end.
