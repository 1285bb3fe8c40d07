{ Finds the virtual machine generation ID (VMGenID), by which the kernel's random numbers notice a clone. }
{%link-when always}
unit Drivers.Acpi.Generation;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Acpi.Aml, Drivers.Acpi.Tables, Kernel.Arch.Acpi, Kernel.Arch.Layout, Kernel.Random.Generation;

{ Firecracker names the address in a package, the low half first. }
function FindInPackage(out Address: QWord): Boolean;
var
  Scanner: TAmlScanner;
begin
  Address := 0;
  Scanner := ScanTable('DSDT');
  Result := Scanner.SkipPast('VM_Gen_Counter') and Scanner.FindPackage('ADDR', Address);
end;

{ QEMU has a method, which adds an offset to a number that the firmware has filled in. }
function FindQemus(out Address: QWord): Boolean;
const
  Offset = 40;
var
  Index: Integer = 0;
begin
  Address := 0;
  while (FindAcpiTable('SSDT', Index) <> nil) and not ScanTable('SSDT', Index).FindNumber('VGIA', Address) do
    Inc(Index);
  Result := Address <> 0;
  Inc(Address, Offset);
end;

procedure SetUp;
var
  Address: QWord;
begin
  { Both put it below 4 GiB, where all is mapped. }
  if (FirmwareIsBy(Firecracker) and FindInPackage(Address)) or FindQemus(Address) then
    FollowGeneration(DirectAddress(DWord(Address)));
end;

initialization
  SetUp;
end.
