{ The system calls that send signals. None is delivered to a handler, so only those work that end the process: this is
  how abort and a failed assertion end. }
unit Kernel.Linux.Kill;

{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Unwind, Kernel.Base.Errno, Kernel.Boot.Panics, Kernel.Console, Kernel.Linux.Process, Kernel.Linux.Table,
  Kernel.Process;

function SysKill(Process, Signal: LongInt): TResult;
const
  SIGABRT = 6;
  LastSignal = 64;
  { As a shell shows it. }
  AbortedCode = 128 + SIGABRT;
var
  Trace: TBacktrace;
begin
  if (Signal < 0) or (Signal > LastSignal) then
    Exit(-EINVAL);
  if (Process <> 0) and (Process <> SysGetpid) then
    Exit(-ESRCH);
  if Signal = 0 then
    Exit(Success);
  if Signal = SIGABRT then
  begin
    ExitSandbox('abort', AbortedCode);
    CaptureBacktrace(Trace, 1);
    ReportAndExit(['the program called abort'], Trace, AbortedCode);
  end;
  Log(['signal ', Signal, ' was not sent: signals are not supported']);
  Result := -ENOSYS;
end;

function SysTgkill(Process, Thread, Signal: LongInt): TResult;
begin
  if (Process <= 0) or (Thread <= 0) then
    Exit(-EINVAL);
  Result := SysKill(Process, Signal);
end;

initialization
  SupplyCall('kill', @SysKill);
  SupplyCall('tgkill', @SysTgkill);
end.
