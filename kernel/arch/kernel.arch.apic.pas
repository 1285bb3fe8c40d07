{ Each core's local APIC: its timer, and the interrupts that cores send each other (Intel SDM 3A, chapter 11). }
unit Kernel.Arch.Apic;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

const
  TimerVector = 32;
  WakeVector = 33;
  IpiCallVector = 34;
  FirstDeviceVector = 35;
  SpuriousVector = 95;

  ApicAddress = $FEE00000;

procedure EnableApic;
function ApicIdentity: Byte;
procedure EndInterrupt;

{ Raises TimerVector once, after Delay or LongestTimerDelay, whichever is shorter. }
procedure StartApicTimer(Delay: TDuration);
function ApicTimerRemaining: TDuration;

procedure SendInterrupt(Destination, Vector: Byte);
procedure SendNonMaskableToOthers;
procedure SendResetToOthers;
{ Cores that wait after a reset start in real mode at this page; those that run ignore it. }
procedure SendStartToOthers(Address: DWord);

const
  { Under QEMU and KVM the timer's clock runs at 1 GHz. It is divided by 16. }
  TimerTick = 16;
  LongestTimerDelay = TDuration(High(DWord)) * TimerTick;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Layout, Kernel.Base.Sizes;

type
  TRegister = (Identity = $20, EndOfInterrupt = $B0, Spurious = $F0, Command = $300, CommandTarget = $310,
    TimerEntry = $320, LegacyEntry = $350, NonMaskableEntry = $360, TimerStart = $380, TimerCurrent = $390,
    TimerDivider = $3E0);

const
  Masked = 1 shl 16;
  Asserted = 1 shl 14;
  ToAllOthers = 3 shl 18;
  NonMaskable = 4 shl 8;

function Apic(Register: TRegister): PDWord; inline;
begin
  Result := DirectAddress(ApicAddress + Ord(Register));
end;

procedure EnableApic;
const
  Enabled = 1 shl 8;
  DivideBy16 = 3;
  LegacyMaskPort = $21;
begin
  Apic(Spurious)^ := Enabled or SpuriousVector;
  { The PC's old interrupt controller is wired here, and its timer may be running. It is masked first: a request
    that it has already made could not be withdrawn afterwards, and would arrive without a vector. }
  WritePort8(LegacyMaskPort, High(Byte));
  Apic(LegacyEntry)^ := Masked;
  { By this line a hypervisor sends its NMI to every core. }
  Apic(NonMaskableEntry)^ := NonMaskable;
  Apic(TimerDivider)^ := DivideBy16;
  Apic(TimerEntry)^ := TimerVector;
end;

function ApicIdentity: Byte;
var
  Whole: DWord;
begin
  Whole := Apic(Identity)^;
  Result := Whole shr 24;
end;

procedure EndInterrupt;
begin
  Apic(EndOfInterrupt)^ := 0;
end;

procedure StartApicTimer(Delay: TDuration);
begin
  if Delay >= LongestTimerDelay then
    Apic(TimerStart)^ := High(DWord)
  else if Delay < 0 then
    Apic(TimerStart)^ := 1
  else
    Apic(TimerStart)^ := Delay div TimerTick + 1;
end;

function ApicTimerRemaining: TDuration;
begin
  Result := TDuration(Apic(TimerCurrent)^) * TimerTick;
end;

procedure SendInterrupt(Destination, Vector: Byte);
var
  WereEnabled: Boolean;
begin
  { A handler that also sends must not come between the two writes. }
  WereEnabled := DisableInterrupts;
  Apic(CommandTarget)^ := DWord(Destination) shl 24;
  Apic(Command)^ := Asserted or Vector;
  RestoreInterrupts(WereEnabled);
end;

procedure SendNonMaskableToOthers;
begin
  Apic(Command)^ := ToAllOthers or Asserted or NonMaskable;
end;

procedure SendResetToOthers;
const
  Init = 5 shl 8;
begin
  Apic(Command)^ := ToAllOthers or Asserted or Init;
end;

procedure SendStartToOthers(Address: DWord);
const
  StartUp = 6 shl 8;
begin
  Apic(Command)^ := ToAllOthers or Asserted or StartUp or Address div PageSize;
end;

end.
