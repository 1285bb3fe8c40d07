{ The PCI transport (Virtio 1.2, 4.1). Each core that serves a queue gets an MSI-X vector, which needs
  no acknowledgement and so no exit. If the vectors run out, the remaining cores share the last,
  which also tells of the device's failure. }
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
    function FindStructure(Kind: TStructure): Integer;
    function MapStructure(Capability: Integer): Pointer;
    function VectorFor(var Queue: TVirtQueue; Core: Integer): Integer;
    function SetVector(Register: PWord; Vector: Integer): Boolean;
    function Attach: Boolean; virtual;
    function Status: TStatus; virtual;
    procedure SetStatus(Value: TStatus); virtual;
    function OfferedFeatures(Half: Integer): DWord; virtual;
    procedure AcceptFeatures(Half: Integer; Bits: DWord); virtual;
    function SelectQueue(Index: Integer): Integer; virtual;
    function EnableQueue(var Queue: TVirtQueue; Core: Integer): Boolean; virtual;
    procedure Watch; virtual;
  end;

{ The capability of the first such structure that lies in memory, or 0. A device lists the best first (4.1.4). }
function TPciDevice.FindStructure(Kind: TStructure): Integer;
begin
  Result := 0;
  repeat
    Result := Pci.FindCapability(VendorSpecific, Result);
  until (Result = 0) or ((Pci.Read(Result) shr 24 = Ord(Kind)) and Pci.IsMemoryBar(Byte(Pci.Read(Result + BarOffset))));
end;

function TPciDevice.MapStructure(Capability: Integer): Pointer;
begin
  Result := Pci.MapBar(Byte(Pci.Read(Capability + BarOffset)), Pci.Read(Capability + StartOffset),
    Pci.Read(Capability + LengthOffset));
end;

function TPciDevice.Attach: Boolean;
var
  CommonAt, NotifyAt, DeviceAt: Integer;
begin
  CommonAt := FindStructure(CommonStructure);
  NotifyAt := FindStructure(NotifyStructure);
  DeviceAt := FindStructure(DeviceStructure);
  if (CommonAt = 0) or (NotifyAt = 0) then
    Exit(GiveUp('is a legacy one; give it disable-modern=off'));
  Common := MapStructure(CommonAt);
  Doorbells := MapStructure(NotifyAt);
  DoorbellSpacing := Pci.Read(NotifyAt + NotifyMultiplierOffset);
  if DeviceAt <> 0 then
    FConfiguration := MapStructure(DeviceAt);
  Vectors.Init(Pci);
  Pci.Enable;
  Result := True;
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
  PPciDevice(Context)^.HandleInterrupt;
end;

function TPciDevice.VectorFor(var Queue: TVirtQueue; Core: Integer): Integer;
begin
  Result := IndexByte(CoreOfVector, VectorsUsed, Core);
  if (Result < 0) and (VectorsUsed < Vectors.Size) then
  begin
    Result := VectorsUsed;
    Inc(VectorsUsed);
    CoreOfVector[Result] := Core;
    if VectorsUsed = Vectors.Size then
      Vectors.Route(Result, Core, @HandleSharedVector, @Self)
    else
      Vectors.Route(Result, Core, nil, nil);
  end;
  if Result < 0 then
    Result := Vectors.Size - 1;
  if Result = Vectors.Size - 1 then
    Listen(Queue, Core);
end;

{ A device that cannot set the vector up reads back another number (4.1.5.1.2). }
function TPciDevice.SetVector(Register: PWord; Vector: Integer): Boolean;
begin
  if Vectors.Size = 0 then
    Exit(GiveUp('has no MSI-X vector'));
  WriteRegister16(Register, Vector);
  Result := (ReadRegister16(Register) = Vector) or GiveUp('refuses an MSI-X vector');
end;

procedure TPciDevice.Watch;
begin
  if VectorsUsed < Vectors.Size then
    Vectors.Route(Vectors.Size - 1, 0, @HandleSharedVector, @Self);
  { Queues that are only polled work without any vector. }
  if Vectors.Size > 0 then
    SetVector(@Common^.ConfigurationVector, Vectors.Size - 1);
end;

function TPciDevice.EnableQueue(var Queue: TVirtQueue; Core: Integer): Boolean;
begin
  WriteRegister16(@Common^.QueueSize, Queue.Size);
  WriteRegister64(@Common^.QueueDescriptors, PhysicalAddress(Queue.Descriptors));
  WriteRegister64(@Common^.QueueAvailable, PhysicalAddress(Queue.AvailableRing));
  WriteRegister64(@Common^.QueueUsed, PhysicalAddress(Queue.UsedRing));
  if (Core <> NoCore) and not SetVector(@Common^.QueueVector, VectorFor(Queue, Core)) then
    Exit(False);
  Queue.Doorbell.Address := Doorbells + ReadRegister16(@Common^.QueueNotifyOffset) * DoorbellSpacing;
  Queue.Doorbell.Width := Bits16;
  WriteRegister16(@Common^.QueueEnable, 1);
  Result := True;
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
