{ The PCI transport (Virtio 1.2, 4.1). Each core that serves a queue gets an MSI-X vector, which needs
  no acknowledgement and so no exit. If the vectors run out, the remaining cores share the last. }
unit Drivers.Virtio.Pci;

{$include kernel.inc}

interface

uses
  Drivers.Pci, Drivers.Virtio.Device;

{ The virtio device that this function is, or nil. }
function ProbePci(Found: TPciFunction; VendorId, DeviceId: Word): PVirtioDevice;

implementation

uses
  Drivers.Pci.Msix, Drivers.Registers, Drivers.Virtio.Queue, Kernel.Arch.Layout, Kernel.Base.Cores;

const
  VirtioVendor = $1AF4;
  FirstTransitionalId = $1000;
  FirstModernId = $1040;
  LastModernId = $107F;

  { Within a vendor-specific capability (4.1.4). }
  BarOffset = 4;
  StartOffset = 8;
  LengthOffset = 12;
  NotifyMultiplierOffset = 16;

type
  TStructure = (CommonStructure = 1, NotifyStructure = 2, DeviceStructure = 4);

  TCommonRegisters = packed record
    DeviceFeaturesSelect, DeviceFeatures, DriverFeaturesSelect, DriverFeatures: DWord;
    ConfigurationVector, QueueCount: Word;
    DeviceStatus, Generation: Byte;
    QueueSelect, QueueSize, QueueVector, QueueEnable, QueueNotifyOffset: Word;
    QueueDescriptors, QueueAvailable, QueueUsed: QWord;
  end;

  PPciDevice = ^TPciDevice;
  TPciDevice = object(TVirtioDevice)
    Pci: TPciFunction;
    Common: ^TCommonRegisters;
    Doorbells: Pointer;
    DoorbellSpacing: DWord;
    Vectors: TMsixTable;
    VectorsUsed: Integer;
    CoreOfVector: array[0..MaxCores - 1] of Byte;
    function MapStructure(Capability: Integer): Pointer;
    function VectorFor(var Queue: TVirtQueue; Core: Integer): Integer;
    procedure Attach; virtual;
    function Status: TStatus; virtual;
    procedure SetStatus(Value: TStatus); virtual;
    function OfferedFeatures(Half: Integer): DWord; virtual;
    procedure AcceptFeatures(Half: Integer; Bits: DWord); virtual;
    function SelectQueue(Index: Integer): Integer; virtual;
    procedure EnableQueue(var Queue: TVirtQueue; Core: Integer); virtual;
  end;

function TPciDevice.MapStructure(Capability: Integer): Pointer;
begin
  Result := Pci.MapBar(Byte(Pci.Read(Capability + BarOffset)), Pci.Read(Capability + StartOffset),
    Pci.Read(Capability + LengthOffset));
end;

procedure TPciDevice.Attach;
var
  Capability: Integer;
begin
  Capability := Pci.FindCapability(VendorSpecific);
  while Capability <> 0 do
  begin
    case Pci.Read(Capability) shr 24 of
      Ord(CommonStructure):
        Common := MapStructure(Capability);
      Ord(DeviceStructure):
        FConfiguration := MapStructure(Capability);
      Ord(NotifyStructure):
        begin
          Doorbells := MapStructure(Capability);
          DoorbellSpacing := Pci.Read(Capability + NotifyMultiplierOffset);
        end;
    end;
    Capability := Pci.FindCapability(VendorSpecific, Capability);
  end;
  if (Common = nil) or (Doorbells = nil) then
    Refuse('is a legacy one; give it disable-modern=off');
  Vectors.Init(Pci);
  Pci.Enable;
end;

function TPciDevice.Status: TStatus;
begin
  Result := TStatus(ReadRegister8(@Common^.DeviceStatus));
end;

procedure TPciDevice.SetStatus(Value: TStatus);
begin
  WriteRegister8(@Common^.DeviceStatus, Byte(Value));
end;

function TPciDevice.OfferedFeatures(Half: Integer): DWord;
begin
  WriteRegister32(@Common^.DeviceFeaturesSelect, Half);
  Result := ReadRegister32(@Common^.DeviceFeatures);
end;

procedure TPciDevice.AcceptFeatures(Half: Integer; Bits: DWord);
begin
  WriteRegister32(@Common^.DriverFeaturesSelect, Half);
  WriteRegister32(@Common^.DriverFeatures, Bits);
end;

function TPciDevice.SelectQueue(Index: Integer): Integer;
begin
  WriteRegister16(@Common^.QueueSelect, Index);
  Result := ReadRegister16(@Common^.QueueSize);
end;

procedure HandleSharedVector(Context: Pointer);
begin
  PPciDevice(Context)^.WakeListeners;
end;

function TPciDevice.VectorFor(var Queue: TVirtQueue; Core: Integer): Integer;
begin
  if Vectors.Size = 0 then
    Refuse('has no MSI-X vector');
  Result := IndexByte(CoreOfVector, VectorsUsed, Core);
  if Result >= 0 then
    Exit;
  if VectorsUsed = Vectors.Size then
  begin
    Listen(Queue, Core);
    Exit(VectorsUsed - 1);
  end;
  Result := VectorsUsed;
  Inc(VectorsUsed);
  CoreOfVector[Result] := Core;
  if VectorsUsed = Vectors.Size then
    Vectors.Route(Result, Core, @HandleSharedVector, @Self)
  else
    Vectors.Route(Result, Core, nil, nil);
end;

procedure TPciDevice.EnableQueue(var Queue: TVirtQueue; Core: Integer);
begin
  WriteRegister16(@Common^.QueueSize, Queue.Size);
  WriteRegister64(@Common^.QueueDescriptors, PhysicalAddress(Queue.Descriptors));
  WriteRegister64(@Common^.QueueAvailable, PhysicalAddress(Queue.AvailableRing));
  WriteRegister64(@Common^.QueueUsed, PhysicalAddress(Queue.UsedRing));
  if Core <> NoCore then
    WriteRegister16(@Common^.QueueVector, VectorFor(Queue, Core));
  Queue.Doorbell.Address := Doorbells + ReadRegister16(@Common^.QueueNotifyOffset) * DoorbellSpacing;
  Queue.Doorbell.Width := Bits16;
  WriteRegister16(@Common^.QueueEnable, 1);
end;

function ProbePci(Found: TPciFunction; VendorId, DeviceId: Word): PVirtioDevice;
var
  Device: PPciDevice;
begin
  if (VendorId <> VirtioVendor) or (DeviceId < FirstTransitionalId) or (DeviceId > LastModernId) then
    Exit(nil);
  Device := ReserveObject(SizeOf(TPciDevice));
  if DeviceId < FirstModernId then
    Device^.Init(Found.SubsystemId)
  else
    Device^.Init(DeviceId - FirstModernId);
  Device^.Pci := Found;
  Result := Device;
end;

end.
