{ Ends the machine, and tells the hypervisor as much of the exit code as it has a way to hear. The ways that say the
  most are tried first. Nothing here needs an initialized unit. }
{%link-when always}
unit Drivers.Machine.Ending;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Acpi.Power, Drivers.Acpi.Tables, Drivers.Keyboard, Drivers.Machine.PvPanic, Kernel.Arch.Acpi, Kernel.Arch.Cpu,
  Kernel.Arch.Segments;

const
  { QEMU's isa-debug-exit, which ends it with the status 2 * Code + 1. }
  ExitPort = $F4;

procedure EndMachine(Code: Byte); noreturn; public name 'anoa_end_machine';
begin
  { Firecracker has none of these, and logs each access to a port that it lacks. }
  if not FirmwareIsBy(Firecracker) then
  begin
    WritePort8(ExitPort, Code);
    if Code <> 0 then
      ReportCrash;
    PowerOff;
  end;
  { Firecracker's status is 0 after this reset, and 1 after a triple fault. }
  if Code = 0 then
    ResetByKeyboard;
  ResetByTripleFault;
  HaltForever;
end;

end.
