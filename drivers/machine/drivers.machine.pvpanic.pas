{ pvpanic, by which a guest tells QEMU or Cloud Hypervisor that it has crashed. It is looked for only then. }
unit Drivers.Machine.PvPanic;

{$include kernel.inc}

interface

{ The hypervisor may stop the machine here, or let it go on. }
procedure ReportCrash;

implementation

uses
  Drivers.Acpi.Aml, Drivers.Acpi.Tables, Drivers.Pci, Drivers.Registers, Kernel.Arch.Acpi, Kernel.Arch.Cpu;

const
  Panicked = 1 shl 0;

procedure ReportOverIsa;
const
  UsualPort = $505;
var
  Port: QWord;
begin
  if FindAcpiTable('DSDT') = nil then
    WritePort8(UsualPort, Panicked)
  else if ScanTable('DSDT').FindRegion('PEOR', SystemPorts, Port) then
    WritePort8(Word(Port), Panicked);
end;

procedure ReportOverPci(Found: TPciFunction; VendorId, DeviceId: Word);
const
  RedHat = $1B36;
  PvPanic = $0011;
var
  Events: Pointer;
begin
  if (VendorId <> RedHat) or (DeviceId <> PvPanic) then
    Exit;
  Events := Found.MapBar(0, 0, SizeOf(Byte));
  Found.Enable;
  WriteRegister8(Events, Panicked);
end;

procedure ReportCrash;
begin
  ReportOverIsa;
  EnumeratePci(@ReportOverPci);
end;

end.
