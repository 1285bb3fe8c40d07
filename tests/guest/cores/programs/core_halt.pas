{ An interrupt that is pending when a core halts always ends the halt. A device raises only one until it is served. }
program CoreHalt;

uses
  Kernel.Arch.Apic, Kernel.Arch.Clock, Kernel.Arch.Cpu, Kernel.Base.Cores, Kernel.Base.Time, Kernel.Sched.Watchdog;

var
  EndsAt: TInstant;
begin
  EndsAt := MonotonicNow + 8 * Second;
  while MonotonicNow < EndsAt do
  begin
    DisableInterrupts;
    SendInterrupt(ThisCore^.ApicIdentity, WakeVector);
    ArmWakeUp(Never);
    HaltUntilInterrupt;
  end;
  WriteLn('finished');
end.
