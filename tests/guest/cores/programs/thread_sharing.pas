{ Stock threads, written as for Linux, share locks and strings and keep their own state. }
program ThreadSharing;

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

begin
  RunWithoutLeaks([@ThreadsShareSafely]);
end.
