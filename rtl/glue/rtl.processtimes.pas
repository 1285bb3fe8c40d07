{ The system call times. The cores' busy time all counts as the program's own, since it is the kernel. }
{%link-when symbol ^(BASEUNIX_\$\$_FP|FPC_SYSC_)TIMES\b}
unit Rtl.ProcessTimes;

{$include anoa.inc}

interface

implementation

uses
  BaseUnix, Syscall, Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Errno, Kernel.Base.Time, Kernel.Sched.Loop,
  Kernel.Sched.Threads, Rtl.Descriptors, Rtl.SystemCalls;

function GetTimes(const Arguments: TCallArguments): PtrInt;
const
  Tick = Second div 100;
var
  Times: PTms;
  Busy: TDuration = 0;
  Core: Integer;
begin
  Times := PTms(Arguments[0]);
  if Times <> nil then
  begin
    if CheckRoom(Arguments[0], SizeOf(Times^)) <> Success then
      Exit(-EFAULT);
    { A thread's time is counted once its core's loop has had a turn. }
    SleepUntil(MonotonicNow + Microsecond);
    for Core := 0 to CoreTotal - 1 do
      Inc(Busy, BusyTimeOn(Core));
    Times^ := Default(TTms);
    Times^.tms_utime := Busy div Tick;
  end;
  Result := MonotonicNow div Tick;
end;

initialization
  RegisterSystemCall(syscall_nr_times, @GetTimes);
end.
