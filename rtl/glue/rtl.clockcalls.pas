{ The system calls for reading the time and for sleeping. }
unit Rtl.ClockCalls;

{$include anoa.inc}

interface

procedure RegisterClockCalls;

implementation

uses
  BaseUnix, Syscall, Kernel.Arch.Clock, Kernel.Base.Time, Kernel.Sched.Threads, Rtl.SystemCalls;

function ReadClock(Clock: PtrInt): Int64;
const
  WallClocks = [0, 5, 8, 11];
begin
  if Byte(Clock) in WallClocks then
    Result := WallClockNow
  else
    Result := MonotonicNow;
end;

procedure Store(Nanoseconds: Int64; Target: PTimeSpec; Fraction: TDuration);
begin
  if Target = nil then
    Exit;
  Target^.tv_sec := Nanoseconds div Second;
  Target^.tv_nsec := Nanoseconds mod Second div Fraction;
end;

function GetClockTime(const Arguments: TCallArguments): PtrInt;
begin
  Store(ReadClock(Arguments[0]), PTimeSpec(Arguments[1]), 1);
  Result := 0;
end;

function GetClockResolution(const Arguments: TCallArguments): PtrInt;
begin
  Store(1, PTimeSpec(Arguments[1]), 1);
  Result := 0;
end;

function GetTimeOfDay(const Arguments: TCallArguments): PtrInt;
begin
  Store(WallClockNow, PTimeSpec(Arguments[0]), Microsecond);
  if Arguments[1] <> 0 then
    PTimeZone(Arguments[1])^ := Default(TTimeZone);
  Result := 0;
end;

function GetSeconds(const Arguments: TCallArguments): PtrInt;
begin
  Result := WallClockNow div Second;
  if Arguments[0] <> 0 then
    PInt64(Arguments[0])^ := Result;
end;

function SleepFor(const Arguments: TCallArguments): PtrInt;
const
  Century = Int64(100) * 365 * 24 * 60 * 60;
var
  Wanted: PTimeSpec;
begin
  Wanted := PTimeSpec(Arguments[0]);
  if (Wanted^.tv_sec < 0) or (Wanted^.tv_nsec < 0) or (Wanted^.tv_nsec >= Second) then
    Exit(-ESysEINVAL);
  if Wanted^.tv_sec > Century then
    SleepUntil(Never)
  else
    SleepUntil(MonotonicNow + Wanted^.tv_sec * Second + Wanted^.tv_nsec);
  Result := 0;
end;

function GiveWay(const Arguments: TCallArguments): PtrInt;
begin
  YieldThread;
  Result := 0;
end;

procedure RegisterClockCalls;
begin
  RegisterSystemCall(syscall_nr_clock_gettime, @GetClockTime);
  RegisterSystemCall(syscall_nr_clock_getres, @GetClockResolution);
  RegisterSystemCall(syscall_nr_gettimeofday, @GetTimeOfDay);
  RegisterSystemCall(syscall_nr_time, @GetSeconds);
  RegisterSystemCall(syscall_nr_nanosleep, @SleepFor);
  RegisterSystemCall(syscall_nr_sched_yield, @GiveWay);
end;

end.
