{ A machine with PCI only, and at most one virtio device. }
unit Drivers.Virtio.Bus;

{$include kernel.inc}
{$warn 5024 off}

interface

uses
  Drivers.Virtio.Device;

function FindVirtioDevice(Kind: TDeviceKind; Index: Integer = 0): PVirtioDevice;

implementation

uses
  Drivers.Pci, Drivers.Virtio.Pci;

var
  Only: PVirtioDevice;

procedure Visit(Found: TPciFunction; VendorId, DeviceId: Word);
begin
  if Only = nil then
    Only := ProbePci(Found, VendorId, DeviceId);
end;

function FindVirtioDevice(Kind: TDeviceKind; Index: Integer): PVirtioDevice;
begin
  EnumeratePci(@Visit);
  Result := nil;
  if (Index = 0) and (Only <> nil) and (Only^.Id = Ord(Kind)) then
    Result := Only;
end;

end.
