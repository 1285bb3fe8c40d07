{ The firmware's tables of byte code, and the hypervisors that can be told by them. }
unit Drivers.Acpi.Tables;

{$include kernel.inc}

interface

uses
  Drivers.Acpi.Aml;

const
  { For FirmwareIsBy. }
  CloudHypervisor = 'CLOUDH';
  Firecracker = 'FIRECK';

{ A scanner at the start of the Index-th such table. Without that table it finds nothing. }
function ScanTable(const Signature: string; Index: Integer = 0): TAmlScanner;

implementation

uses
  Kernel.Arch.Acpi;

function ScanTable(const Signature: string; Index: Integer): TAmlScanner;
var
  Table: PAcpiTable;
begin
  Result := Default(TAmlScanner);
  Table := FindAcpiTable(Signature, Index);
  if Table <> nil then
    Result.Init(Table, Table^.Length);
end;

end.
