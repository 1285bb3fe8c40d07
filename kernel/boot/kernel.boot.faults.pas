{ How the kernel explains a failure: what happened, on which core, in which thread, and the way there. }
unit Kernel.Boot.Faults;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Unwind, Kernel.Base.Cores;

const
  { Exit codes. The first two are Free Pascal's own. }
  StackOverflowCode = 202;
  OutOfMemoryCode = 203;
  PanicCode = 255;

type
  TFault = (BadAccess, IllegalInstruction, IntegerDivision, FloatDivision, FloatOverflow, FloatUnderflow,
    InvalidFloat);

  TTrapCause = (AlarmRang, WroteToReadOnly, StackGrew, StackOverflowed, FoundNoPage, FaultedInKernel);

const
  FaultNames: array[TFault] of PChar = ('access violation', 'illegal instruction', 'division by zero',
    'floating-point division by zero', 'floating-point overflow', 'floating-point underflow',
    'invalid floating-point operation');

var
  { Runs on the thread whose code has faulted, and does not return. }
  RaiseFault: procedure(Fault: TFault);
  { Where that fault happened. }
  LastFaultTrace: specialize TCoreLocal<TBacktrace>;
  { Isolation's say in a trap. If it returns true, the thread resumes at Position, which it may have changed. }
  Intervene: function(Cause: TTrapCause; Address: PtrUInt; var Position: TPosition; MayLeave: Boolean): Boolean;

procedure SetUpFaults;
procedure Report(const Parts: array of const; const Trace: TBacktrace);
{ Halts the other cores, reports, and ends the machine. }
procedure ReportAndExit(const Parts: array of const; const Trace: TBacktrace; Code: Byte); noreturn;
procedure PanicAt(const Position: TPosition; const Parts: array of const; Code: Byte); noreturn;
procedure Panic(const Parts: array of const); noreturn;

implementation

uses
  Kernel.Arch.Power, Kernel.Base.Sizes, Kernel.Base.Text, Kernel.Boot.Shutdown, Kernel.Console, Kernel.Mem.Pages,
  Kernel.Sched.Threads;

var
  ReportsUnderWay: Integer;

procedure SetUpFaults;
begin
  LastFaultTrace.Reserve;
end;

procedure Report(const Parts: array of const; const Trace: TBacktrace);
var
  Index: Integer;
begin
  LockConsole;
  Log(Parts);
  if CurrentThread = nil then
    WriteErrorLine(['  on core ', CoreIndex, ', while booting'])
  else
    WriteErrorLine(['  on core ', CoreIndex, ', in thread "', CurrentThread^.Name, '"']);
  for Index := 0 to Trace.Count - 1 do
    WriteErrorLine(['  ', Hex(PtrUInt(Trace.Addresses[Index]))]);
  UnlockConsole;
end;

procedure ReportAndExit(const Parts: array of const; const Trace: TBacktrace; Code: Byte);
begin
  StopOtherCores;
  { Reporting may itself be what fails. }
  Inc(ReportsUnderWay);
  if ReportsUnderWay > 2 then
    ResetMachine;
  FlushConsole;
  Report(Parts, Trace);
  ExitMachine(Code);
end;

procedure PanicAt(const Position: TPosition; const Parts: array of const; Code: Byte);
var
  Trace: TBacktrace;
begin
  Unwind(Position, Trace);
  ReportAndExit(Parts, Trace, Code);
end;

procedure FailForLackOfMemory; public name 'anoa_fail_for_lack_of_memory';
begin
  Log(['too little memory to start: the image leaves ', PageTotal * PageSize div KiB, ' KiB']);
  ExitMachine(OutOfMemoryCode);
end;

procedure Panic(const Parts: array of const); public name 'anoa_panic';
var
  Trace: TBacktrace;
  Cause: TLine;
begin
  CaptureBacktrace(Trace, 1);
  Cause.Clear;
  Cause.Add(Parts);
  Cause.Characters[Cause.Length] := #0;
  ReportAndExit(['panic: ', PChar(Cause.Characters)], Trace, PanicCode);
end;

end.
