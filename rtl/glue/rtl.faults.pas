{ Turns the processor's faults into Pascal's run-time errors, gives every exception a full backtrace, and reports
  what nobody handles. It does without SysUtils, which a program need not use. }
unit Rtl.Faults;

{$include anoa.inc}
{$implicitexceptions off}

interface

const
  HeapExhaustedError = 203;
  InvalidPointerError = 204;
  ThreadError = 236;

procedure InstallFaultHandling;
{ With SysUtils it becomes the matching exception. }
procedure RaiseRunError(Code: Integer);
{ Whether the caller works for a raise statement that is under way. }
function IsRaising: Boolean;
{ Inside an except block: logs the exception's class, message and backtrace. }
procedure ReportException(const Context: string);

implementation

uses
  Kernel.Arch.Traps, Kernel.Arch.Unwind, Kernel.Base.Cores, Kernel.Base.Errno, Kernel.Base.Text, Kernel.Boot.Panics,
  Kernel.Mem.Vm.Access, Kernel.Process, Kernel.Process.Faults, Kernel.Sched.Reports, Rtl.Overrides;

const
  UnhandledExceptionCode = 217;
  ErrorCodes: array[TFault] of Byte = (216, 216, 200, 208, 205, 206, 207, HeapExhaustedError);

procedure HandleRunError(Code: LongInt; Address: CodePointer; Frame: Pointer); external name 'FPC_BREAK_ERROR';

procedure StockRaise; external name 'FPC_RAISEEXCEPTION';

function LeadsThroughRaise(const Trace: TBacktrace): Boolean;
var
  Index: Integer;
begin
  for Index := 0 to Trace.Count - 1 do
    if StartOfRoutine(Trace.Addresses[Index]) = Pointer(@StockRaise) then
      Exit(True);
  Result := False;
end;

function IsRaising: Boolean;
var
  Trace: TBacktrace;
begin
  CaptureBacktrace(Trace);
  Result := LeadsThroughRaise(Trace);
end;

procedure RaiseRunError(Code: Integer);
begin
  if (Code = HeapExhaustedError) and InSandbox then
    CurrentProcess^.AfterRefusal();
  CaptureBacktrace(LastFaultTrace.Here^, 1);
  HandleRunError(Code, LastFaultTrace.Here^.Addresses[0], nil);
end;

procedure RaiseForFault(Fault: TFault);
begin
  { Another raise would fault at the same place, for as long as the stack lasts. }
  if InSandbox and LeadsThroughRaise(LastFaultTrace.Here^) then
    KillSandbox(RaiseFailed);
  HandleRunError(ErrorCodes[Fault], LastFaultTrace.Here^.Addresses[0], nil);
end;

{ The way to Address, which lies among our callers unless a fault has led here. If it is not found, the
  result is false and all callers are given. }
function TraceFrom(Address: CodePointer; out Trace: TBacktrace): Boolean;
var
  First: Integer = 0;
begin
  Trace := LastFaultTrace.Here^;
  if (Trace.Count > 0) and (Trace.Addresses[0] = Address) then
    Exit(True);
  CaptureBacktrace(Trace, 2);
  while (First < Trace.Count) and (StartOfRoutine(Trace.Addresses[First]) <> StartOfRoutine(Address)) do
    Inc(First);
  Result := First < Trace.Count;
  if not Result then
    Exit;
  Dec(Trace.Count, First);
  Move(Trace.Addresses[First], Trace.Addresses[0], Trace.Count * SizeOf(CodePointer));
end;

{ The stock backtrace follows frame pointers, which few routines keep. Like it, this one leaves out Address. }
procedure RecordBacktrace(Raised: TObject; Address: CodePointer; Count: LongInt; Frames: PCodePointer);
var
  Trace: TBacktrace;
begin
  TraceFrom(Address, Trace);
  ReAllocMem(RaiseList^.Frames, Trace.Count * SizeOf(CodePointer));
  RaiseList^.FrameCount := Trace.Count - 1;
  Move(Trace.Addresses[1], RaiseList^.Frames^, (Trace.Count - 1) * SizeOf(CodePointer));
end;

{ The message is the first field of SysUtils' Exception. }
function MessageOf(Raised: TObject): PChar;
type
  PExceptionFields = ^TExceptionFields;
  TExceptionFields = record
    Kind: TClass;
    Message: PChar;
  end;
var
  Ancestor: TClass;
begin
  Result := nil;
  Ancestor := Raised.ClassType;
  while (Ancestor.ClassParent <> nil) and (Ancestor.ClassParent <> TObject) do
    Ancestor := Ancestor.ClassParent;
  if (Ancestor.ClassName = 'Exception') and (Ancestor.InstanceSize > SizeOf(TExceptionFields)) then
    Result := PExceptionFields(Raised)^.Message;
end;

{ The kernel reports under a lock, where it must not fault, so it gets a copy of the program's texts. }
procedure AddProgramText(var Line: TLine; Text: PChar);
var
  Copy: array[0..LongestLine] of Char;
  Count: TResult;
begin
  if Text = nil then
    Exit;
  Count := CopyInText(Copy, Text, LongestLine);
  if Count = -EFAULT then
    Line.Add(['(unreadable)'])
  else if Count = -ENAMETOOLONG then
    Line.AddText(Copy, LongestLine)
  else
    Line.AddText(Copy, Count);
end;

function Describe(Context: PChar; Raised: TObject; out Line: TLine): PChar;
begin
  Line.Clear;
  AddProgramText(Line, Context);
  if Raised = nil then
    Line.Add([': run-time error ', ErrorCode])
  else
  begin
    Line.Add([': ', Raised.ClassName, ': ']);
    AddProgramText(Line, MessageOf(Raised));
    if (CoreTotal > 1) and not InSandbox
      and ((Raised.ClassName = 'EAccessViolation') or (Raised.ClassName = 'EInvalidPointer')) then
      Line.Add(['; if several cores change one list, string or object, see docs/cores.md']);
  end;
  Line.Characters[Line.Length] := #0;
  Result := Line.Characters;
end;

procedure RecallBacktrace(const Raised: TExceptObject; out Trace: TBacktrace);
begin
  Trace.Addresses[0] := Raised.Addr;
  Trace.Count := 1;
  while (Trace.Count <= Raised.FrameCount) and (Trace.Count < MaxFrames) do
  begin
    Trace.Addresses[Trace.Count] := Raised.Frames[Trace.Count - 1];
    Inc(Trace.Count);
  end;
end;

procedure ReportException(const Context: string);
var
  Trace: TBacktrace;
  Line: TLine;
begin
  RecallBacktrace(RaiseList^, Trace);
  Report([Describe(PChar(Context), RaiseList^.FObject, Line)], Trace);
end;

procedure ExitForException(Raised: TObject; Address: CodePointer; Count: LongInt; Frames: PCodePointer);
  public name StockCatchUnhandledException;
var
  Trace: TBacktrace;
  Line: TLine;
begin
  { A handler's exceptions are all caught, so this one came from handling another. }
  KillSandbox(RaiseFailed);
  { If a finally block has run on the way, the stack is gone but the backtrace was recorded. }
  if not TraceFrom(Address, Trace) then
    RecallBacktrace(RaiseList^, Trace);
  FlushThread;
  if Raised = nil then
    ReportAndExit(['run-time error ', ErrorCode], Trace, ErrorCode and $FF);
  ReportAndExit([Describe('unhandled exception', Raised, Line)], Trace, UnhandledExceptionCode);
end;

{ Without SysUtils a run-time error ends here, as RunError always does. }
procedure ExitForRunError;
var
  Trace: TBacktrace;
begin
  if ErrorAddr = nil then
    Exit;
  TraceFrom(ErrorAddr, Trace);
  FlushThread;
  ReportAndExit(['run-time error ', ErrorCode], Trace, ErrorCode and $FF);
end;

procedure InstallFaultHandling;
begin
  RaiseFault := @RaiseForFault;
  RaiseProc := @RecordBacktrace;
  ExceptProc := @ExitForException;
  ExitProc := @ExitForRunError;
end;

end.
