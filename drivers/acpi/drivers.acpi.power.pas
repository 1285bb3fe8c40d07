{ The ACPI power button, which asks the program to stop, and turning the machine off. A PC has fixed
  registers for both (ACPI 6.5, 4.8.3). microvm and Cloud Hypervisor are "hardware-reduced": they have a sleep
  register, and report the button through a Generic Event Device (5.6.9). }
{%link-when always}
unit Drivers.Acpi.Power;

{$include kernel.inc}

interface

{ Works before the unit is initialized. Returns if the machine has no such state, and may before it has ended. }
procedure PowerOff;

implementation

uses
  Drivers.Acpi.Aml, Drivers.Acpi.Tables, Drivers.Registers, Kernel.Arch.Acpi, Kernel.Arch.Cpu, Kernel.Arch.Interrupts,
  Kernel.Boot.Shutdown, Kernel.Mem.KernelMap;

type
  { The parts of the FADT (5.2.9) that matter here. }
  PFixedTable = ^TFixedTable;
  TFixedTable = packed record
    Unused0: array[0..45] of Byte;
    EventLine: Word;
    CommandPort: DWord;
    EnableCommand: Byte;
    Unused53: array[53..55] of Byte;
    EventPort, Unused60, ControlPort: DWord;
    Unused68: array[68..87] of Byte;
    EventBytes: Byte;
    Unused89: array[89..111] of Byte;
    Flags: DWord;
    Unused116: array[116..243] of Byte;
    SleepSpace: Byte;
    Unused245: array[245..247] of Byte;
    SleepAddress: QWord;
  end;

const
  HardwareReduced = 1 shl 20;
  FixedButton = 1 shl 8;
  EventsEnabled = 1 shl 0;
  FixedSleepShift = 10;
  ReducedSleepShift = 2;
  { Follows the three bits of the sleep type in both registers. }
  SleepEnable = 1 shl 3;

  EventDeviceId = 'ACPI0013';

function Fixed: PFixedTable;
begin
  Result := Pointer(FindAcpiTable('FACP'));
end;

{ Only the byte code says what an event means, so each hypervisor's register is known by its name. Reading clears it. }
procedure HandleQemuEvent(EventRegister: Pointer);
const
  Button = 1 shl 1;
begin
  if ReadRegister32(EventRegister) and Button <> 0 then
    RequestStop;
end;

procedure HandleCloudHypervisorEvent(EventRegister: Pointer);
const
  Button = 1 shl 3;
begin
  if ReadRegister8(EventRegister) and Button <> 0 then
    RequestStop;
end;

procedure WatchGenericEvents(const Region: string; Handler: TInterruptHandler);
var
  Resources: TResources;
  Address: QWord;
  EventRegister: Pointer;
begin
  if not ScanTable('DSDT').FindRegion(Region, SystemMemory, Address)
    or not ScanTable('DSDT').FindDevice(EventDeviceId, Resources) then
    Exit;
  EventRegister := MapDevice(Address, SizeOf(DWord));
  RouteInterruptLine(Resources.Line, 0, Handler, EventRegister);
  { The interrupt of an earlier press is gone, but its bit is not. }
  Handler(EventRegister);
end;

{ Writing a status bit clears it, which lowers the line. }
procedure HandleFixedEvent(Context: Pointer);
begin
  if ReadPort16(Fixed^.EventPort) and FixedButton = 0 then
    Exit;
  WritePort16(Fixed^.EventPort, FixedButton);
  RequestStop;
end;

procedure WatchFixedEvents;
begin
  if (ReadPort16(Fixed^.ControlPort) and EventsEnabled = 0) and (Fixed^.CommandPort <> 0) then
    WritePort8(Fixed^.CommandPort, Fixed^.EnableCommand);
  RouteInterruptLine(Fixed^.EventLine, 0, @HandleFixedEvent, nil);
  { The enable register is the block's second half. A press that is already latched interrupts now. }
  WritePort16(Fixed^.EventPort + Fixed^.EventBytes div 2, FixedButton);
end;

procedure PowerOff;
var
  SoftOff: QWord;
  Command: Byte;
begin
  if not ScanTable('DSDT').FindPackage('_S5_', SoftOff) then
    Exit;
  Command := SoftOff and (SleepEnable - 1) or SleepEnable;
  if Fixed^.Flags and HardwareReduced = 0 then
    WritePort16(Fixed^.ControlPort, Command shl FixedSleepShift)
  else if Fixed^.SleepSpace = Ord(SystemMemory) then
    WriteRegister8(MapDevice(Fixed^.SleepAddress, SizeOf(Byte)), Command shl ReducedSleepShift)
  else
    WritePort8(Fixed^.SleepAddress, Command shl ReducedSleepShift);
end;

procedure WatchButton;
begin
  if Fixed^.Flags and HardwareReduced = 0 then
    WatchFixedEvents
  else if FirmwareIsBy(CloudHypervisor) then
    WatchGenericEvents('GDST', @HandleCloudHypervisorEvent)
  else
    WatchGenericEvents('EREG', @HandleQemuEvent);
end;

initialization
  if Fixed <> nil then
    WatchButton;
end.
