{ Failures that end the machine. }
unit Kernel.Boot.Panics;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Unwind;

const
  { Exit codes. The first two are Free Pascal's own. }
  StackOverflowCode = 202;
  OutOfMemoryCode = 203;
  PanicCode = 255;

{ Halts the other cores, reports, and ends the machine. }
procedure ReportAndExit(const Parts: array of const; const Trace: TBacktrace; Code: Byte); noreturn;
procedure PanicAt(const Position: TPosition; const Parts: array of const; Code: Byte); noreturn;
procedure Panic(const Parts: array of const); noreturn;

implementation

uses
  Kernel.Arch.Segments, Kernel.Base.Sizes, Kernel.Base.Text, Kernel.Boot.Shutdown, Kernel.Console, Kernel.Mem.Pages,
  Kernel.Sched.Reports;

var
  ReportsUnderWay: Integer;

procedure ReportAndExit(const Parts: array of const; const Trace: TBacktrace; Code: Byte);
begin
  StopOtherCores;
  { Reporting may itself be what fails. }
  Inc(ReportsUnderWay);
  if ReportsUnderWay > 3 then
    ResetByTripleFault;
  if ReportsUnderWay > 2 then
    EndMachine(Code);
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
