{ The ACPI power button, which asks the program to stop, and turning the machine off. A PC has fixed
  registers for both (ACPI 6.5, 4.8.3). microvm is "hardware-reduced": it has a sleep register, and
  reports the button through a Generic Event Device (5.6.9). }
{%link-when always}
unit Drivers.Acpi.Power;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Acpi.Aml, Drivers.Registers, Kernel.Arch.Acpi, Kernel.Arch.Cpu, Kernel.Arch.Interrupts, Kernel.Boot.Shutdown,
  Kernel.Mem.KernelMap;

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
  MemorySpace = 0;
  FixedButton = 1 shl 8;
  EventsEnabled = 1 shl 0;
  FixedSleepShift = 10;
  ReducedSleepShift = 2;
  { Follows the three bits of the sleep type in both registers. }
  SleepEnable = 1 shl 3;

  EventDeviceId = 'ACPI0013';
  { QEMU's name for the register of pending events, and its bit for the button. }
  EventRegion = 'EREG';
  ButtonEvent = 1 shl 1;

var
  Fixed: PFixedTable;
  SleepCommand: Byte;
  SleepRegister: Pointer;

{ Reading the register clears it. }
procedure HandleGenericEvent(EventRegister: Pointer);
begin
  if ReadRegister32(EventRegister) and ButtonEvent <> 0 then
    RequestStop;
end;

procedure WatchGenericEvents(Scanner: TAmlScanner);
var
  Resources: TResources;
  Address: QWord;
  EventRegister: Pointer;
begin
  if not Scanner.FindDevice(EventDeviceId, Resources) or not Scanner.FindMemoryRegion(EventRegion, Address) then
    Exit;
  EventRegister := MapDevice(Address, SizeOf(DWord));
  RouteInterruptLine(Resources.Line, 0, @HandleGenericEvent, EventRegister);
  { The interrupt of an earlier press is gone, but its bit is not. }
  HandleGenericEvent(EventRegister);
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

procedure TurnOff;
begin
  if Fixed^.Flags and HardwareReduced = 0 then
    WritePort16(Fixed^.ControlPort, SleepCommand shl FixedSleepShift)
  else if SleepRegister <> nil then
    WriteRegister8(SleepRegister, SleepCommand shl ReducedSleepShift)
  else
    WritePort8(Fixed^.SleepAddress, SleepCommand shl ReducedSleepShift);
end;

procedure InstallPowerOff(Scanner: TAmlScanner);
var
  SoftOff: QWord;
begin
  if not Scanner.FindPackage('_S5_', SoftOff) then
    Exit;
  SleepCommand := SoftOff and (SleepEnable - 1) or SleepEnable;
  if (Fixed^.Flags and HardwareReduced <> 0) and (Fixed^.SleepSpace = MemorySpace) then
    SleepRegister := MapDevice(Fixed^.SleepAddress, SizeOf(Byte));
  PowerOff := @TurnOff;
end;

procedure SetUp;
var
  Definitions: PAcpiTable;
  Scanner: TAmlScanner;
begin
  Fixed := Pointer(FindAcpiTable('FACP'));
  Definitions := FindAcpiTable('DSDT');
  if (Fixed = nil) or (Definitions = nil) then
    Exit;
  Scanner.Init(Definitions, Definitions^.Length);
  InstallPowerOff(Scanner);
  if Fixed^.Flags and HardwareReduced <> 0 then
    WatchGenericEvents(Scanner)
  else
    WatchFixedEvents;
end;

initialization
  SetUp;
end.
