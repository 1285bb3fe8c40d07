{ Starting the other cores, and halting them at the machine's end. }
unit Kernel.Arch.Power;

{$include kernel.inc}

interface

uses
  Kernel.Base.Cores;

var
  { The stack that each core starts on; boot.s reads it. }
  FirstStacks: array[0..MaxCores - 1] of Pointer; public name 'anoa_first_stacks';
  { Set once the other cores are halted: nobody answers any more. }
  MachineIsEnding: Boolean;

{ Returns when each has called ReportCoreStarted. }
procedure StartOtherCores;
procedure ReportCoreStarted;
{ They halt for good, whatever they were doing. }
procedure HaltOtherCores;

implementation

uses
  Kernel.Arch.Apic, Kernel.Arch.Clock, Kernel.Arch.Cpu, Kernel.Arch.Layout, Kernel.Base.Panics, Kernel.Base.Time;

var
  Trampoline: Byte; external name 'anoa_trampoline';
  TrampolineEnd: Byte; external name 'anoa_trampoline_end';
  OthersStarted: LongInt;

procedure StartOtherCores;
const
  Timeout = 60 * Second;
var
  Began, RepeatAt: TInstant;
begin
  if CoreTotal = 1 then
    Exit;
  Move(Trampoline, DirectAddress(TrampolineAddress)^, PtrUInt(@TrampolineEnd) - PtrUInt(@Trampoline));
  SendResetToOthers;
  Began := MonotonicNow;
  RepeatAt := Began;
  while OthersStarted < CoreTotal - 1 do
  begin
    { A core misses the signal while it is still resetting. }
    if MonotonicNow >= RepeatAt then
    begin
      SendStartToOthers(TrampolineAddress);
      RepeatAt := MonotonicNow + 10 * Millisecond;
    end;
    if RepeatAt > Began + Timeout then
      Panic(['only ', OthersStarted + 1, ' of ', CoreTotal, ' cores started']);
    Pause;
  end;
end;

procedure ReportCoreStarted;
begin
  InterlockedIncrement(OthersStarted);
end;

procedure HaltOtherCores;
begin
  MachineIsEnding := True;
  if OthersStarted > 0 then
    SendNonMaskableToOthers;
end;

end.
