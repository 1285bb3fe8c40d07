{ The memory-mapped transport (Virtio 1.2, 4.2), as on microvm and Firecracker. All queues of a device
  share one interrupt line. }
unit Drivers.Virtio.Mmio;

{$include kernel.inc}

interface

uses
  Drivers.Virtio.Device;

{ The device whose registers lie at that address, or nil if the slot is empty. }
function ProbeMmio(Physical: QWord; Line: Integer): PVirtioDevice;

implementation

uses
  Drivers.Registers, Drivers.Virtio.Queue, Kernel.Arch.Interrupts, Kernel.Arch.Layout, Kernel.Base.Cores,
  Kernel.Mem.KernelMap;

const
  { "virt" }
  Magic = $74726976;
  LegacyVersion = 1;
  ConfigurationOffset = $100;
  RegisterBytes = $200;
  { Used buffers, and a changed configuration. }
  AllInterruptCauses = 3;

type
  TRegister = (
    MagicValue = $00, Version = $04, DeviceId = $08, DeviceFeatures = $10, DeviceFeaturesSelect = $14,
    DriverFeatures = $20, DriverFeaturesSelect = $24, QueueSelect = $30, QueueSizeMax = $34, QueueSize = $38,
    QueueReady = $44, QueueNotify = $50, InterruptAcknowledge = $64, DeviceStatus = $70, QueueDescriptors = $80,
    QueueAvailable = $90, QueueUsed = $A0);

  PMmioDevice = ^TMmioDevice;
  TMmioDevice = object(TVirtioDevice)
    Registers: Pointer;
    Line: Integer;
    IsRouted: Boolean;
    function Get(Which: TRegister): DWord;
    procedure Put(Which: TRegister; Value: DWord);
    procedure Route(Core: Integer);
    function Attach: Boolean; virtual;
    function Status: TStatus; virtual;
    procedure SetStatus(Value: TStatus); virtual;
    function OfferedFeatures(Half: Integer): DWord; virtual;
    procedure AcceptFeatures(Half: Integer; Bits: DWord); virtual;
    function SelectQueue(Index: Integer): Integer; virtual;
    function EnableQueue(var Queue: TVirtQueue; Core: Integer): Boolean; virtual;
    procedure Watch; virtual;
  end;

function TMmioDevice.Get(Which: TRegister): DWord;
begin
  Result := ReadRegister32(Registers + Ord(Which));
end;

procedure TMmioDevice.Put(Which: TRegister; Value: DWord);
begin
  WriteRegister32(Registers + Ord(Which), Value);
end;

function TMmioDevice.Attach: Boolean;
begin
  FConfiguration := Registers + ConfigurationOffset;
  Result := (Get(Version) <> LegacyVersion)
    or GiveUp('is a legacy one; give QEMU -global virtio-mmio.force-legacy=false');
end;

function TMmioDevice.Status: TStatus;
begin
  Result := TStatus(Byte(Get(DeviceStatus)));
end;

procedure TMmioDevice.SetStatus(Value: TStatus);
begin
  Put(DeviceStatus, Byte(Value));
end;

function TMmioDevice.OfferedFeatures(Half: Integer): DWord;
begin
  Put(DeviceFeaturesSelect, Half);
  Result := Get(DeviceFeatures);
end;

procedure TMmioDevice.AcceptFeatures(Half: Integer; Bits: DWord);
begin
  Put(DriverFeaturesSelect, Half);
  Put(DriverFeatures, Bits);
end;

function TMmioDevice.SelectQueue(Index: Integer): Integer;
begin
  Put(QueueSelect, Index);
  Result := Get(QueueSizeMax);
end;

{ Acknowledges first: what finishes later raises the line anew, and what finished earlier is seen below.
  Reading the cause would be one more exit, and the rings tell it as well. }
procedure HandleLine(Context: Pointer);
begin
  PMmioDevice(Context)^.Put(InterruptAcknowledge, AllInterruptCauses);
  PMmioDevice(Context)^.HandleInterrupt;
end;

{ The first core that asks gets the line. }
procedure TMmioDevice.Route(Core: Integer);
begin
  if not IsRouted then
    RouteInterruptLine(Line, Core, @HandleLine, @Self);
  IsRouted := True;
end;

procedure TMmioDevice.Watch;
begin
  Route(0);
end;

function TMmioDevice.EnableQueue(var Queue: TVirtQueue; Core: Integer): Boolean;
begin
  Put(QueueSize, Queue.Size);
  WriteRegister64(Registers + Ord(QueueDescriptors), PhysicalAddress(Queue.Descriptors));
  WriteRegister64(Registers + Ord(QueueAvailable), PhysicalAddress(Queue.AvailableRing));
  WriteRegister64(Registers + Ord(QueueUsed), PhysicalAddress(Queue.UsedRing));
  Put(QueueReady, 1);
  Queue.Doorbell.Address := Registers + Ord(QueueNotify);
  Queue.Doorbell.Width := Bits32;
  if Core <> NoCore then
  begin
    Route(Core);
    Listen(Queue, Core);
  end;
  Result := True;
end;

function ProbeMmio(Physical: QWord; Line: Integer): PVirtioDevice;
var
  Registers: Pointer;
  Id: DWord;
  Device: PMmioDevice;
begin
  Registers := MapDevice(Physical, RegisterBytes);
  if ReadRegister32(Registers + Ord(MagicValue)) <> Magic then
    Exit(nil);
  Id := ReadRegister32(Registers + Ord(DeviceId));
  if Id = 0 then
    Exit(nil);
  Device := ReserveObject(SizeOf(TMmioDevice));
  Device^.Init(Id);
  Device^.Registers := Registers;
  Device^.Line := Line;
  Result := Device;
end;

end.
