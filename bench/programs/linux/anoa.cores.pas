{ As much of Anoa.Cores as Threads.pas uses, the usual way on Linux: threads, a lock and events. }
unit Anoa.Cores;

{$mode objfpc}{$H+}{$modeswitch advancedrecords}

interface

type
  TTaskRoutine = procedure(Argument: Pointer);

  TTask = record
    Thread: TThreadID;
    procedure Join;
  end;

  { For one sender and one receiver. }
  generic TChannel<T> = class
  strict private
    FLock: TRTLCriticalSection;
    FHasRoom, FHasValue: PRTLEvent;
    FValues: array of T;
    FSent, FReceived: Int64;
  public
    constructor Create(Capacity: Integer);
    procedure Send(const Value: T);
    procedure Receive(out Value: T);
  end;

procedure Yield;
function Spawn(Core: Integer; Routine: TTaskRoutine; Argument: Pointer = nil): TTask;

implementation

uses
  Syscall;

type
  PJob = ^TJob;
  TJob = record
    Core: Integer;
    Routine: TTaskRoutine;
    Argument: Pointer;
  end;

procedure MoveTo(Core: Integer);
var
  Mask: QWord;
begin
  Mask := 1 shl Core;
  if Do_SysCall(syscall_nr_sched_setaffinity, 0, SizeOf(Mask), TSysParam(PtrUInt(@Mask))) <> 0 then
    RunError(1);
end;

function RunJob(Job: Pointer): PtrInt;
begin
  { A thread starts on the core of the main thread. }
  if PJob(Job)^.Core <> 0 then
    MoveTo(PJob(Job)^.Core);
  PJob(Job)^.Routine(PJob(Job)^.Argument);
  Dispose(PJob(Job));
  Result := 0;
end;

function Spawn(Core: Integer; Routine: TTaskRoutine; Argument: Pointer): TTask;
var
  Job: PJob;
begin
  New(Job);
  Job^.Core := Core;
  Job^.Routine := Routine;
  Job^.Argument := Argument;
  Result.Thread := BeginThread(@RunJob, Job);
end;

procedure TTask.Join;
begin
  WaitForThreadTerminate(Thread, 0);
end;

procedure Yield;
begin
  Do_SysCall(syscall_nr_sched_yield);
end;

constructor TChannel.Create(Capacity: Integer);
begin
  InitCriticalSection(FLock);
  FHasRoom := RTLEventCreate;
  FHasValue := RTLEventCreate;
  SetLength(FValues, Capacity);
end;

procedure TChannel.Send(const Value: T);
begin
  while FSent - FReceived = Length(FValues) do
    RTLEventWaitFor(FHasRoom);
  EnterCriticalSection(FLock);
  FValues[FSent mod Length(FValues)] := Value;
  Inc(FSent);
  if FSent - FReceived = 1 then
    RTLEventSetEvent(FHasValue);
  LeaveCriticalSection(FLock);
end;

procedure TChannel.Receive(out Value: T);
begin
  while FSent = FReceived do
    RTLEventWaitFor(FHasValue);
  EnterCriticalSection(FLock);
  Value := FValues[FReceived mod Length(FValues)];
  Inc(FReceived);
  if FSent - FReceived = Length(FValues) - 1 then
    RTLEventSetEvent(FHasRoom);
  LeaveCriticalSection(FLock);
end;

initialization
  MoveTo(0);
end.
