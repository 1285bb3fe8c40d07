{ Each core's local APIC: its timer, and the interrupts that cores send each other (Intel SDM 3A, chapter 11).
  Its registers are MSRs where it is an x2APIC, which KVM serves without decoding an instruction. }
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

procedure SetUpApic;
procedure EnableApic;
function ApicIdentity: Byte;
procedure EndInterrupt;

{ Raises TimerVector once, after Delay or LongestTimerDelay, whichever is shorter. }
procedure StartApicTimer(Delay: TDuration);
procedure StopApicTimer;
function ApicTimerRemaining: TDuration;
{ From now on the timer does not count, but compares the cycle counter with a deadline. }
procedure UseTscDeadline;
{ 0 stops the timer. }
procedure SetTscDeadline(Cycles: QWord);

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
  Kernel.Arch.Cpu, Kernel.Arch.Features, Kernel.Arch.Layout, Kernel.Base.Cores, Kernel.Base.Sizes;

type
  TRegister = (Identity = $20, EndOfInterrupt = $B0, Spurious = $F0, Command = $300, CommandTarget = $310,
    TimerEntry = $320, LegacyEntry = $350, NonMaskableEntry = $360, TimerStart = $380, TimerCurrent = $390,
    TimerDivider = $3E0);

const
  Masked = 1 shl 16;
  Asserted = 1 shl 14;
  ToAllOthers = 3 shl 18;
  NonMaskable = 4 shl 8;
  FirstX2ApicRegister = $800;

var
  { KVM sets the lowest bit when an interrupt needs no EOI (Linux, Documentation/virt/kvm/x86/msr.rst). }
  EoiFlag: specialize TCoreLocal<DWord>;

function Get(Register: TRegister): DWord;
begin
  if HasX2Apic in Features then
    Result := DWord(ReadModelRegister(FirstX2ApicRegister + Ord(Register) shr 4))
  else
    Result := PDWord(DirectAddress(ApicAddress + Ord(Register)))^;
end;

procedure Put(Register: TRegister; Value: QWord);
begin
  if HasX2Apic in Features then
    WriteModelRegister(FirstX2ApicRegister + Ord(Register) shr 4, Value)
  else
    PDWord(DirectAddress(ApicAddress + Ord(Register)))^ := Value;
end;

procedure SetUpApic;
begin
  EoiFlag.Reserve;
end;

procedure EnableApic;
const
  BaseRegister = $1B;
  X2ApicMode = 1 shl 10;
  EoiFlagRegister = $4B564D04;
  Enabled = 1 shl 8;
  DivideBy16 = 3;
  LegacyMaskPort = $21;
begin
  if HasX2Apic in Features then
    WriteModelRegister(BaseRegister, ReadModelRegister(BaseRegister) or X2ApicMode);
  if HasParavirtualEoi in Features then
    WriteModelRegister(EoiFlagRegister, PhysicalAddressInCore(EoiFlag.Here) or 1);
  Put(Spurious, Enabled or SpuriousVector);
  { The PC's old interrupt controller is wired here, and its timer may be running. It is masked first: a request
    that it has already made could not be withdrawn afterwards, and would arrive without a vector. }
  WritePort8(LegacyMaskPort, High(Byte));
  Put(LegacyEntry, Masked);
  { By this line a hypervisor sends its NMI to every core. }
  Put(NonMaskableEntry, NonMaskable);
  Put(TimerDivider, DivideBy16);
  Put(TimerEntry, TimerVector);
end;

function ApicIdentity: Byte;
begin
  if HasX2Apic in Features then
    Result := Get(Identity)
  else
    Result := Get(Identity) shr 24;
end;

{ In one instruction, since KVM may take the flag back between any two. }
function TakeFlag(Flag: PDWord): Boolean; assembler; nostackframe;
asm
  btrl $0, (%rdi)
  setc %al
end;

procedure EndInterrupt;
begin
  if not TakeFlag(EoiFlag.Here) then
    Put(EndOfInterrupt, 0);
end;

procedure StartApicTimer(Delay: TDuration);
begin
  Put(TimerStart, Min(Max(Delay, 0) div TimerTick + 1, High(DWord)));
end;

procedure StopApicTimer;
begin
  Put(TimerStart, 0);
end;

function ApicTimerRemaining: TDuration;
begin
  Result := TDuration(Get(TimerCurrent)) * TimerTick;
end;

{ Writing an MSR of the APIC does not wait for earlier stores (11.12.3). }
procedure FinishStores; assembler; nostackframe;
asm
  mfence
  lfence
end;

procedure UseTscDeadline;
const
  DeadlineMode = 2 shl 17;
begin
  Put(TimerEntry, DeadlineMode or TimerVector);
  { A deadline that passed the change of mode would be ignored. }
  FinishStores;
end;

procedure SetTscDeadline(Cycles: QWord);
const
  DeadlineRegister = $6E0;
begin
  WriteModelRegister(DeadlineRegister, Cycles);
end;

procedure Send(Destination: Byte; Bits: DWord);
var
  WereEnabled: Boolean;
begin
  if HasX2Apic in Features then
  begin
    { The interrupt must not arrive before the work that it announces. }
    FinishStores;
    Put(Command, QWord(Destination) shl 32 or Asserted or Bits);
    Exit;
  end;
  { A handler that also sends must not come between the two writes. }
  WereEnabled := DisableInterrupts;
  Put(CommandTarget, DWord(Destination) shl 24);
  Put(Command, Asserted or Bits);
  RestoreInterrupts(WereEnabled);
end;

procedure SendInterrupt(Destination, Vector: Byte);
begin
  Send(Destination, Vector);
end;

procedure SendNonMaskableToOthers;
begin
  Send(0, ToAllOthers or NonMaskable);
end;

procedure SendResetToOthers;
const
  Init = 5 shl 8;
begin
  Send(0, ToAllOthers or Init);
end;

procedure SendStartToOthers(Address: DWord);
const
  StartUp = 6 shl 8;
begin
  Send(0, ToAllOthers or StartUp or Address div PageSize);
end;

end.
