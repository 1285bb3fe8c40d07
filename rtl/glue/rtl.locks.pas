{ The critical sections and events behind TCriticalSection, TEvent and Synchronize. They work across cores, and
  cost one atomic instruction unless a thread has to wait. }
unit Rtl.Locks;

{$include anoa.inc}
{$implicitexceptions off}

interface

procedure AddLocks(var Manager: TThreadManager);

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Time, Kernel.Process, Kernel.Sched.Threads, Kernel.Sched.Waiting, Rtl.Faults;

const
  Free = 0;
  Taken = 1;
  TakenAndWanted = 2;

  Cleared = 0;
  Signalled = 1;

type
  { It lies in the room of a TRTLCriticalSection. }
  TSection = record
    State: LongInt;
    Depth: Integer;
    Owner: PThread;
  end;

  PEvent = ^TEvent;
  TEvent = record
    { Odd while the event is signalled. It only counts up, so a waiter sees a signal that was reset at once. }
    Changes: LongInt;
    Users: LongInt;
    Manual, Destroyed: Boolean;
  end;

  { As SyncObjs numbers them. }
  TWaitResult = (WasSignalled, TimedOut, Abandoned);

procedure InitSection(var Section);
begin
  TSection(Section) := Default(TSection);
end;

procedure DoneSection(var Section);
begin
end;

function TryEnterSection(var Untyped): LongInt;
var
  Section: TSection absolute Untyped;
begin
  if (Section.Owner <> CurrentThread) and (InterlockedCompareExchange(Section.State, Taken, Free) <> Free) then
    Exit(0);
  Section.Owner := CurrentThread;
  Inc(Section.Depth);
  Result := 1;
end;

procedure EnterSection(var Untyped);
var
  Section: TSection absolute Untyped;
begin
  if TryEnterSection(Section) <> 0 then
    Exit;
  while InterlockedExchange(Section.State, TakenAndWanted) <> Free do
    ProgramFutexWait(Section.State, TakenAndWanted);
  Section.Owner := CurrentThread;
  Section.Depth := 1;
end;

procedure LeaveSection(var Untyped);
var
  Section: TSection absolute Untyped;
begin
  if Section.Owner <> CurrentThread then
    RaiseRunError(ThreadError);
  Dec(Section.Depth);
  if Section.Depth > 0 then
    Exit;
  Section.Owner := nil;
  if InterlockedExchange(Section.State, Free) = TakenAndWanted then
    FutexWake(Section.State, 1);
end;

function CreateEvent(Attributes: Pointer; Manual, InitiallySet: Boolean; const Name: AnsiString): PEventState;
begin
  Result := AllocMem(SizeOf(TEvent));
  PEvent(Result)^.Manual := Manual;
  PEvent(Result)^.Changes := Ord(InitiallySet);
  PEvent(Result)^.Users := 1;
end;

procedure LetGo(Event: PEvent);
begin
  if InterlockedDecrement(Event^.Users) = 0 then
    FreeMem(Event);
end;

{ False if the event is not in the state From. }
{$push}{$overflowchecks off}{$rangechecks off}
function Toggle(Event: PEvent; From: LongInt): Boolean;
var
  Seen: LongInt;
begin
  repeat
    Seen := Event^.Changes;
    if Seen and 1 <> From then
      Exit(False);
  until InterlockedCompareExchange(Event^.Changes, LongInt(Seen + 1), Seen) = Seen;
  Result := True;
end;
{$pop}

procedure SetEvent(State: PEventState);
var
  Event: PEvent absolute State;
  Count: Integer = 1;
begin
  if Event^.Manual then
    Count := MaxInt;
  if Toggle(Event, Cleared) then
    FutexWake(Event^.Changes, Count);
end;

procedure ResetEvent(State: PEventState);
begin
  Toggle(State, Signalled);
end;

procedure DestroyEvent(State: PEventState);
var
  Event: PEvent absolute State;
begin
  Event^.Destroyed := True;
  InterlockedExchangeAdd(Event^.Changes, 2);
  FutexWake(Event^.Changes);
  LetGo(Event);
end;

function Await(Event: PEvent; Deadline: TInstant): TWaitResult;
var
  First, Seen: LongInt;
  InTime: Boolean = True;
begin
  First := Event^.Changes;
  repeat
    Seen := Event^.Changes;
    if Event^.Destroyed then
      Exit(Abandoned);
    if Event^.Manual and (Odd(Seen) or (Seen <> First)) then
      Exit(WasSignalled);
    if not Event^.Manual and Toggle(Event, Signalled) then
      Exit(WasSignalled);
    if not InTime then
      Exit(TimedOut);
    if not Odd(Seen) then
      InTime := ProgramFutexWait(Event^.Changes, Seen, Deadline);
  until False;
end;

function WaitForEvent(TimeoutMs: Cardinal; State: PEventState): LongInt;
var
  Deadline: TInstant = Never;
begin
  if TimeoutMs <> High(Cardinal) then
    Deadline := MonotonicNow + TimeoutMs * Millisecond;
  InterlockedIncrement(PEvent(State)^.Users);
  Result := Ord(Await(State, Deadline));
  LetGo(State);
end;

function CreateSimpleEvent: PRTLEvent;
begin
  Result := CreateEvent(nil, False, False, '');
end;

procedure WaitForSimpleEvent(Event: PRTLEvent);
begin
  WaitForEvent(High(Cardinal), Event);
end;

procedure WaitForSimpleEventUntil(Event: PRTLEvent; TimeoutMs: LongInt);
begin
  WaitForEvent(Cardinal(TimeoutMs), Event);
end;

procedure AddLocks(var Manager: TThreadManager);
begin
  Manager.InitCriticalSection := @InitSection;
  Manager.DoneCriticalSection := @DoneSection;
  Manager.EnterCriticalSection := @EnterSection;
  Manager.TryEnterCriticalSection := @TryEnterSection;
  Manager.LeaveCriticalSection := @LeaveSection;
  Manager.BasicEventCreate := @CreateEvent;
  Manager.BasicEventDestroy := @DestroyEvent;
  Manager.BasicEventSetEvent := @SetEvent;
  Manager.BasicEventResetEvent := @ResetEvent;
  Manager.BasicEventWaitFor := @WaitForEvent;
  Manager.RTLEventCreate := @CreateSimpleEvent;
  Manager.RTLEventDestroy := TRTLEventHandler(@DestroyEvent);
  Manager.RTLEventSetEvent := TRTLEventHandler(@SetEvent);
  Manager.RTLEventResetEvent := TRTLEventHandler(@ResetEvent);
  Manager.RTLEventWaitFor := @WaitForSimpleEvent;
  Manager.RTLEventWaitForTimeout := @WaitForSimpleEventUntil;
end;

end.
