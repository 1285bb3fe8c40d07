{ A virtio 1 device, whatever its transport. A driver calls Negotiate, opens its queues, and calls
  Start (Virtio 1.2, 3.1.1). A device that cannot be set up ends the boot, with the reason. }
unit Drivers.Virtio.Device;

{$include kernel.inc}

interface

uses
  Drivers.Virtio.Queue, Kernel.Base.Cores;

type
  { The device IDs of Virtio 1.2, 5. }
  TDeviceKind = (NetworkDevice = 1, SerialPorts = 3, EntropySource = 4, SharedFolder = 9, SocketDevice = 19);

  {$push}{$packset 1}
  TFeature = 0..63;
  TFeatures = set of TFeature;
  TStatusFlag = (Acknowledged, DriverFound, DriverReady, FeaturesAccepted);
  TStatus = set of TStatusFlag;
  {$pop}

  { A queue whose core sleeps until an interrupt that other queues share. }
  PListener = ^TListener;
  TListener = record
    Next: PListener;
    Queue: PVirtQueue;
    Core: Integer;
  end;

  PVirtioDevice = ^TVirtioDevice;
  TVirtioDevice = object
  strict private
    FFeatures: TFeatures;
  protected
    FListeners: PListener;
    { The device's own configuration. }
    FConfiguration: Pointer;
    function Status: TStatus; virtual; abstract;
    procedure SetStatus(Value: TStatus); virtual; abstract;
    function OfferedFeatures(Half: Integer): DWord; virtual; abstract;
    procedure AcceptFeatures(Half: Integer; Bits: DWord); virtual; abstract;
    { Returns the most entries that the queue can have, 0 if there is no such queue. }
    function SelectQueue(Index: Integer): Integer; virtual; abstract;
    { Hands the selected queue's rings to the device, and sets the queue's doorbell and interrupt. }
    procedure EnableQueue(var Queue: TVirtQueue; Core: Integer); virtual; abstract;
    { Maps the registers. Not done before a driver wants the device. }
    procedure Attach; virtual; abstract;
    procedure Listen(var Queue: TVirtQueue; Core: Integer);
  public
    Id: DWord;
    Next: PVirtioDevice;
    constructor Init(AId: DWord);
    { Resets the device, and agrees on those of the wanted features that it offers. }
    procedure Negotiate(const Wanted: TFeatures);
    { Makes a queue of at most Limit entries. Its interrupt, once enabled, wakes Core, whose pollers
      then find the work; with NoCore it is only ever polled. Queue must not move. }
    procedure OpenQueue(out Queue: TVirtQueue; Index, Limit: Integer; Core: Integer = NoCore);
    { After this, queues may be kicked. }
    procedure Start;
    function Configuration8(Offset: Integer): Byte;
    function Configuration16(Offset: Integer): Word;
    function Configuration32(Offset: Integer): DWord;
    { For the handler of a shared interrupt, whose own core is awake already. }
    procedure WakeListeners;
    procedure Refuse(const Reason: string); noreturn;
    property Features: TFeatures read FFeatures;
  end;

{ Zeroed memory for a driver's set-up, never freed. Having none ends the boot. }
function ReserveObject(Size: SizeInt): Pointer;
function ReserveContiguous(Bytes: SizeInt): Pointer;

implementation

uses
  Drivers.Registers, Kernel.Arch.Cpu, Kernel.Base.Panics, Kernel.Base.Sizes, Kernel.Mem.Objects, Kernel.Mem.Pages,
  Kernel.Smp.Messages;

const
  EventIndex = 29;
  Version1 = 32;
  { Asked for by devices of confidential guests and behind an IOMMU; with none enabled it changes nothing. }
  AccessPlatform = 33;

function Reserved(Memory: Pointer): Pointer;
begin
  if Memory = nil then
    FailForLackOfMemory;
  Result := Memory;
end;

function ReserveObject(Size: SizeInt): Pointer;
begin
  Result := Reserved(AllocateObject(Size));
end;

function ReserveContiguous(Bytes: SizeInt): Pointer;
begin
  Result := Reserved(AllocateContiguous(PagesFor(Bytes)));
end;

constructor TVirtioDevice.Init(AId: DWord);
begin
  Id := AId;
end;

procedure TVirtioDevice.Refuse(const Reason: string);
begin
  Panic(['the virtio device of type ', Id, ' ', Reason]);
end;

procedure TVirtioDevice.Negotiate(const Wanted: TFeatures);
var
  Halves: array[0..1] of DWord;
  Agreed: TFeatures absolute Halves;
  Half: Integer;
begin
  Attach;
  SetStatus([]);
  while Status <> [] do
    Pause;
  SetStatus([Acknowledged]);
  SetStatus([Acknowledged, DriverFound]);
  for Half := 0 to 1 do
    Halves[Half] := OfferedFeatures(Half);
  Agreed := Agreed * (Wanted + [EventIndex, Version1, AccessPlatform]);
  for Half := 0 to 1 do
    AcceptFeatures(Half, Halves[Half]);
  FFeatures := Agreed;
  SetStatus([Acknowledged, DriverFound, FeaturesAccepted]);
  if not (Version1 in Agreed) or not (FeaturesAccepted in Status) then
    Refuse('does not accept the features of virtio 1');
end;

procedure TVirtioDevice.OpenQueue(out Queue: TVirtQueue; Index, Limit: Integer; Core: Integer);
var
  Size: Integer;
begin
  Size := SelectQueue(Index);
  if Size = 0 then
    Refuse('lacks a queue that its driver needs');
  if Size > Limit then
    Size := Limit;
  Size := 1 shl BsrDWord(Size);
  Queue.Init(ReserveContiguous(TVirtQueue.BytesFor(Size)), Size, EventIndex in FFeatures);
  Queue.Doorbell.Value := Index;
  EnableQueue(Queue, Core);
end;

procedure TVirtioDevice.Start;
begin
  SetStatus([Acknowledged, DriverFound, FeaturesAccepted, DriverReady]);
end;

function TVirtioDevice.Configuration8(Offset: Integer): Byte;
begin
  Result := ReadRegister8(FConfiguration + Offset);
end;

function TVirtioDevice.Configuration16(Offset: Integer): Word;
begin
  Result := ReadRegister16(FConfiguration + Offset);
end;

function TVirtioDevice.Configuration32(Offset: Integer): DWord;
begin
  Result := ReadRegister32(FConfiguration + Offset);
end;

procedure TVirtioDevice.Listen(var Queue: TVirtQueue; Core: Integer);
var
  Listener: PListener;
begin
  Listener := ReserveObject(SizeOf(TListener));
  Listener^.Queue := @Queue;
  Listener^.Core := Core;
  Listener^.Next := FListeners;
  FListeners := Listener;
end;

{ This looks into other cores' queues. A stale view can only show work that is already taken, and a
  core that is awake looks again before it sleeps, so no wake-up is lost. }
procedure TVirtioDevice.WakeListeners;
var
  Listener: PListener;
begin
  Listener := FListeners;
  while Listener <> nil do
  begin
    if (Listener^.Core <> CoreIndex) and Listener^.Queue^.HasFinished then
      WakeCore(Listener^.Core);
    Listener := Listener^.Next;
  end;
end;

end.
