{ The monotonic clock and the wall clock, both read from the cycle counter, which all cores share. }
unit Kernel.Arch.Clock;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

{ Needs this core's APIC. }
procedure SetUpClock;
function MonotonicNow: TInstant;
{ Nanoseconds since 1970, UTC. }
function WallClockNow: Int64;

implementation

uses
  Kernel.Arch.Apic, Kernel.Arch.Calendar, Kernel.Arch.Cpu, Kernel.Arch.Layout;

var
  CyclesAtBoot: QWord;
  { Times 2^32. }
  NanosecondsPerCycle: QWord;
  WallClockAtBoot: Int64;

function MonotonicNow: TInstant; assembler; nostackframe;
asm
  rdtsc
  shlq $32, %rdx
  orq %rdx, %rax
  subq CyclesAtBoot(%rip), %rax
  imulq NanosecondsPerCycle(%rip)
  shrdq $32, %rdx, %rax
end;

function WallClockNow: Int64;
begin
  Result := WallClockAtBoot + MonotonicNow;
end;

{ KVM writes the counter's rate and the date into guest memory (Linux, Documentation/virt/kvm/x86/msr.rst). }
function AskKvm: Boolean;
const
  KvmSignature = $4B4D564B;
  HasClock = 1 shl 3;
  DateRegister = $4B564D00;
  TimeRegister = $4B564D01;
  Enable = 1;
type
  TKvmClock = record
    Version, Padding: DWord;
    Cycles: QWord;
    Nanoseconds: Int64;
    Multiplier: DWord;
    Shift: ShortInt;
    Flags: array[1..3] of Byte;
    DateVersion, BootSeconds, BootNanoseconds: DWord;
  end;
var
  { On the boot stack, which lies in the image. It must not cross a page, hence the room to align. }
  Room: array[0..127] of Byte;
  Clock: ^TKvmClock;
begin
  if (Identify($40000000).Ebx <> KvmSignature) or (Identify($40000001).Eax and HasClock = 0) then
    Exit(False);
  Clock := Align(@Room, 64);
  Clock^ := Default(TKvmClock);
  WriteModelRegister(TimeRegister, PhysicalAddressInImage(Clock) or Enable);
  WriteModelRegister(DateRegister, PhysicalAddressInImage(@Clock^.DateVersion));
  WriteModelRegister(TimeRegister, 0);
  if Clock^.Shift >= 0 then
    NanosecondsPerCycle := QWord(Clock^.Multiplier) shl Clock^.Shift
  else
    NanosecondsPerCycle := QWord(Clock^.Multiplier) shr -Clock^.Shift;
  CyclesAtBoot := Clock^.Cycles;
  WallClockAtBoot := Clock^.BootSeconds * Second + Clock^.BootNanoseconds + Clock^.Nanoseconds;
  Result := NanosecondsPerCycle <> 0;
end;

type
  TSample = record
    Cycles, Uncertainty: QWord;
    Timer: TDuration;
  end;

{ Reads the APIC's timer between two readings of the counter. The host may hold us up, so the best try counts. }
function TakeSample: TSample;
var
  Attempt: Integer;
  Before, Taken: QWord;
  Timer: TDuration;
begin
  Result.Uncertainty := High(QWord);
  for Attempt := 1 to 16 do
  begin
    Before := ReadCycleCounter;
    Timer := ApicTimerRemaining;
    Taken := ReadCycleCounter - Before;
    if Taken < Result.Uncertainty then
    begin
      Result.Uncertainty := Taken;
      Result.Cycles := Before + Taken div 2;
      Result.Timer := Timer;
    end;
  end;
end;

{ Measures for just as long as it takes to know the rate to one part in 5,000 at worst. }
procedure MeasureRate;
var
  First, Last: TSample;
begin
  repeat
    StartApicTimer(LongestTimerDelay);
    First := TakeSample;
    repeat
      Last := TakeSample;
    until (Last.Cycles - First.Cycles > 2500 * (First.Uncertainty + Last.Uncertainty)) or (Last.Timer = 0);
    { After a long stop of the whole machine the product below would overflow. }
  until First.Timer - Last.Timer < 2 * Second;
  NanosecondsPerCycle := (QWord(First.Timer - Last.Timer) shl 32) div (Last.Cycles - First.Cycles);
  CyclesAtBoot := First.Cycles;
end;

procedure SetUpClock;
begin
  if AskKvm then
    Exit;
  MeasureRate;
  WallClockAtBoot := ReadCalendarSeconds * Second - MonotonicNow;
end;

end.
