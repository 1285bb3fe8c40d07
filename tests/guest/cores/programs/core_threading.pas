{ Stock threading, written as for Linux. }
program CoreThreading;

uses
  cmem, cthreads, cwstring, Classes, SysUtils, SyncObjs, Math, Anoa.Cores, GuestChecks;

const
  Workers = 8;
  Rounds = 300;

type
  TWorker = class(TThread)
    Number, Core: Integer;
    procedure Execute; override;
    procedure Report;
  end;

var
  Lock: TCriticalSection;
  Go: TEvent;
  Counter, Reports: Integer;
  Shared: string;

threadvar
  Own: Integer;

procedure TWorker.Report;
begin
  Check(GetCurrentThreadId = MainThreadID, 'Synchronize and Queue run on the main thread');
  Inc(Reports);
end;

procedure CountUnderLock;
var
  Seen: Integer;
begin
  Lock.Enter;
  Lock.Enter;
  Seen := Counter;
  ThreadSwitch;
  Counter := Seen + 1;
  Lock.Leave;
  Lock.Leave;
end;

procedure YieldInsideHandlers(const Name: string);
begin
  try
    try
      ThreadSwitch;
      raise Exception.Create(Name);
    finally
      ThreadSwitch;
    end;
  except
    ThreadSwitch;
    CheckEqual(Exception(ExceptObject).Message, Name, 'a thread catches its own exception');
  end;
end;

procedure TWorker.Execute;
var
  Round, Index: Integer;
  Copies: array[1..50] of string;
begin
  Core := CurrentCore;
  Own := Number;
  SetRoundMode(TFPURoundingMode(Number mod 4));
  Check(Go.WaitFor(INFINITE) = wrSignaled, 'a manual event wakes all');
  for Round := 1 to Rounds do
  begin
    CountUnderLock;
    YieldInsideHandlers(IntToStr(Number));
    for Index := Low(Copies) to High(Copies) do
      Copies[Index] := Shared;
    Finalize(Copies);
    CheckEqual(Own, Number, 'a thread variable is the thread''s own');
    CheckEqual(GetMXCSR shr 13 and 3, Number mod 4, 'so is the SSE rounding mode');
    CheckEqual(Get8087CW shr 10 and 3, Number mod 4, 'and the x87 one');
  end;
  Queue(@Report);
  Synchronize(@Report);
  ReturnValue := Number;
end;

procedure ThreadsShareSafely;
var
  Threads: array[1..Workers] of TWorker;
  Used: set of Byte = [];
  Index: Integer;
begin
  Lock := TCriticalSection.Create;
  Go := TEvent.Create(nil, True, False, '');
  SetLength(Shared, 100);
  for Index := 1 to Workers do
  begin
    Threads[Index] := TWorker.Create(True);
    Threads[Index].Number := Index;
    Threads[Index].Start;
  end;
  Check(Go.WaitFor(5) = wrTimeout, 'an event times out');
  Go.SetEvent;
  for Index := 1 to Workers do
  begin
    CheckEqual(Threads[Index].WaitFor, Index, 'WaitFor gives the return value');
    Check(Threads[Index].FatalException = nil, 'no thread failed');
    Include(Used, Threads[Index].Core);
    Threads[Index].Free;
  end;
  Check(Used = [0..CoreCount - 1], 'threads spread over all cores');
  CheckEqual(Counter, Workers * Rounds, 'the critical section excludes');
  CheckEqual(Reports, 2 * Workers, 'every call reached the main thread');
  CheckEqual(StringRefCount(Shared), 1, 'reference counts are exact');
  Shared := '';
  Go.Free;
  Lock.Free;
end;

var
  Passed: LongInt;

procedure PassGate;
begin
  Go.WaitFor(INFINITE);
  InterlockedIncrement(Passed);
end;

procedure ThreadsFreeThemselves;
var
  Index: Integer;
begin
  Go := TEvent.Create(nil, False, False, '');
  for Index := 1 to Workers do
    TThread.CreateAnonymousThread(@PassGate).Start;
  for Index := 1 to Workers do
  begin
    Go.SetEvent;
    while Passed < Index do
      Sleep(1);
    Sleep(1);
    CheckEqual(Passed, Index, 'an automatic event lets one thread pass');
  end;
  Go.Free;
end;

function Deep(Levels: Pointer): PtrInt;
var
  Room: array[1..100000] of Byte;
begin
  Room[1] := 1;
  Result := Room[1];
  if Levels <> nil then
    Inc(Result, Deep(Levels - 1));
end;

procedure StacksHaveTheirSize;
var
  Id: TThreadID = 0;
begin
  CheckEqual(WaitForThreadTerminate(BeginThread(@Deep, Pointer(35)), 0), 36, 'the default stack of 4 MiB');
  CheckEqual(WaitForThreadTerminate(BeginThread(@Deep, Pointer(200), Id, 24 shl 20), 0), 201, 'a larger one');
  CheckEqual(BeginThread(@Deep, nil, Id, 1 shl 30), 0, 'one past the limit is refused');
end;

begin
  RunWithoutLeaks([@ThreadsShareSafely, @ThreadsFreeThemselves, @StacksHaveTheirSize]);
end.
