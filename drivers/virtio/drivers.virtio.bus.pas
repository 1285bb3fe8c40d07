{ Finds the machine's virtio devices, once, for all drivers. Each probe is an exit to the hypervisor,
  so it looks only where the machine says that there is something. }
unit Drivers.Virtio.Bus;

{$include kernel.inc}

interface

uses
  Drivers.Virtio.Device;

{ The Index-th device of a kind, in the order in which the machine lists them, or nil. }
function FindVirtioDevice(Kind: TDeviceKind; Index: Integer = 0): PVirtioDevice;

implementation

uses
  Drivers.Acpi.Aml, Drivers.Acpi.Tables, Drivers.Pci, Drivers.Virtio.Mmio, Drivers.Virtio.Pci, Kernel.Base.Panics,
  Kernel.Boot.Launch;

const
  MmioOption = 'virtio_mmio.device';
  MmioHardwareId = 'LNRO0005';

var
  First, Last: PVirtioDevice;

procedure Remember(Device: PVirtioDevice);
begin
  if Device = nil then
    Exit;
  if First = nil then
    First := Device
  else
    Last^.Next := Device;
  Last := Device;
end;

{ The number, decimal or 0x hexadecimal, that follows Mark in Linux's form SIZE@ADDRESS:LINE[:ID]. }
function NumberAfter(Mark: Char; Value: PChar): QWord;
var
  Rest: PChar;
  Digits: string[31];
  Error: Integer;
begin
  Rest := Value;
  while not (Rest^ in [#0, Mark]) do
    Inc(Rest);
  Digits := '';
  if Rest^ = Mark then
    while not (Rest[Length(Digits) + 1] in [#0, ':']) and (Length(Digits) < High(Digits)) do
      Digits := Digits + Rest[Length(Digits) + 1];
  Val(Digits, Result, Error);
  if Error <> 0 then
    Panic([MmioOption, '=', Value, ' is not of the form SIZE@ADDRESS:INTERRUPT']);
end;

procedure ProbeCommandLine;
var
  Index: Integer;
  Value: PChar;
begin
  Index := 0;
  repeat
    Value := Option(MmioOption, Index);
    if Value <> nil then
      Remember(ProbeMmio(NumberAfter('@', Value), Word(NumberAfter(':', Value))));
    Inc(Index);
  until Value = nil;
end;

procedure ProbeAcpi;
var
  Scanner: TAmlScanner;
  Resources: TResources;
begin
  Scanner := ScanTable('DSDT');
  while Scanner.FindDevice(MmioHardwareId, Resources) do
    Remember(ProbeMmio(Resources.Address, Resources.Line));
end;

procedure VisitPciFunction(Found: TPciFunction; VendorId, DeviceId: Word);
begin
  Remember(ProbePci(Found, VendorId, DeviceId));
end;

function FindVirtioDevice(Kind: TDeviceKind; Index: Integer): PVirtioDevice;
begin
  Result := First;
  while Result <> nil do
  begin
    if Result^.Id = Ord(Kind) then
    begin
      if Index = 0 then
        Exit;
      Dec(Index);
    end;
    Result := Result^.Next;
  end;
end;

initialization
  ProbeCommandLine;
  { Firecracker lists the same devices in both places. }
  if First = nil then
    ProbeAcpi;
  EnumeratePci(@VisitPciFunction);
end.
