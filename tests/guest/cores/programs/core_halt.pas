{ An interrupt that is pending when a core halts always ends the halt. A device raises only one until it is served. }
program CoreHalt;

uses
  SysUtils, Kernel.Arch.Apic, Kernel.Arch.Cpu, Kernel.Base.Cores, Kernel.Base.Time, Kernel.Sched.Watchdog;

var
  Round: Integer;
begin
  for Round := 1 to StrToInt(ParamStr(1)) do
  begin
    DisableInterrupts;
    SendInterrupt(ThisCore^.ApicIdentity, WakeVector);
    ArmWakeUp(Never);
    HaltUntilInterrupt;
  end;
  WriteLn('finished');
end.
