{ A virtio 1 device, whatever its transport. A driver calls Negotiate, opens its queues, and calls Start
  (Virtio 1.2, 3.1.1). A device that fails ends the guest, with the reason. An optional one is only reported, and
  the step at which it failed returns false. }
unit Drivers.Virtio.Device;

{$include kernel.inc}

interface

uses
  Drivers.Virtio.Queue, Kernel.Base.Cores, Kernel.Base.Time;

type
  { The device IDs of Virtio 1.2, 5. }
  TDeviceKind = (NetworkDevice = 1, SerialPorts = 3, EntropySource = 4, SharedFolder = 9, SocketDevice = 19);

  {$push}{$packset 1}
  TFeature = 0..63;
  TFeatures = set of TFeature;
  TStatusFlag = (Acknowledged, DriverFound, DriverReady, FeaturesAccepted, NeedsReset = 6, Failed = 7);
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
    FOffer, FFeatures: TFeatures;
    FListeners: PListener;
    FIsAttached, FIsOpen: Boolean;
    FNextCheck: TInstant;
    function WaitedInVain(Since: TInstant): Boolean;
    function StatusIsSound: Boolean;
  protected
    { The device's own configuration. }
    FConfiguration: Pointer;
    function Status: TStatus; virtual; abstract;
    procedure SetStatus(Value: TStatus); virtual; abstract;
    function OfferedFeatures(Half: Integer): DWord; virtual; abstract;
    procedure AcceptFeatures(Half: Integer; Bits: DWord); virtual; abstract;
    { Returns the most entries that the queue can have, 0 if there is no such queue. }
    function SelectQueue(Index: Integer): Integer; virtual; abstract;
    { Hands the selected queue's rings to the device, and sets the queue's doorbell and interrupt. }
    function EnableQueue(var Queue: TVirtQueue; Core: Integer): Boolean; virtual; abstract;
    { Maps the registers. Not done before a driver wants the device. }
    function Attach: Boolean; virtual; abstract;
    procedure Listen(var Queue: TVirtQueue; Core: Integer);
  public
    Id: DWord;
    Next: PVirtioDevice;
    IsOptional: Boolean;
    { If set, it is called before a failure is reported. }
    BeforeFailure: TProcedure;
    constructor Init(AId: DWord);
    { Resets the device and reads its Offer, unless that has just been done. The configuration can then be read. }
    function Open: Boolean;
    { Opens the device, and agrees on those of the wanted features that it offers.
      Cloud Hypervisor remembers them over a reset, so there is no second try with fewer. }
    function Negotiate(const Wanted: TFeatures): Boolean;
    { Makes a queue of at most Limit entries. Its interrupt, once enabled, wakes Core, whose pollers
      then find the work; with NoCore it is only ever polled. Queue must not move. }
    function OpenQueue(out Queue: TVirtQueue; Index, Limit: Integer; Core: Integer = NoCore): Boolean;
    { After the queues are open: has the device tell of its failure by an interrupt. }
    procedure Watch; virtual; abstract;
    { After this, queues may be kicked. }
    function Start: Boolean;
    { For set-up: kicks the queue, and waits until a request has finished. No poller may take it meanwhile. }
    function Await(var Queue: TVirtQueue): Boolean;
    { For a driver that finds no progress. Asking is an exit, so the device is asked at most ten times a second. }
    function StillWorks: Boolean;
    function Configuration8(Offset: Integer): Byte;
    function Configuration16(Offset: Integer): Word;
    function Configuration32(Offset: Integer): DWord;
    { For an interrupt that the listeners' queues and the device's status share. }
    procedure HandleInterrupt;
    { Returns false, if at all. }
    function GiveUp(const Reason: string): Boolean;
    property Offer: TFeatures read FOffer;
    property Features: TFeatures read FFeatures;
  end;

{ Zeroed memory for a driver's set-up, never freed. Having none ends the boot. }
function ReserveObject(Size: SizeInt): Pointer;
function ReserveContiguous(Bytes: SizeInt): Pointer;

implementation

uses
  Drivers.Registers, Kernel.Arch.Clock, Kernel.Arch.Cpu, Kernel.Base.Panics, Kernel.Base.Sizes, Kernel.Console,
  Kernel.Mem.Objects, Kernel.Mem.Pages, Kernel.Sched.Threads, Kernel.Smp.Messages;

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

function NameOf(Id: DWord): PChar;
begin
  case TDeviceKind(Id) of
    NetworkDevice: Result := 'net';
    SerialPorts: Result := 'serial';
    EntropySource: Result := 'rng';
    SharedFolder: Result := '9p';
    SocketDevice: Result := 'vsock';
  end;
end;

function TVirtioDevice.GiveUp(const Reason: string): Boolean;
begin
  if Assigned(BeforeFailure) then
    BeforeFailure;
  if not IsOptional then
    Panic(['the virtio-', NameOf(Id), ' device ', Reason]);
  Log(['going on without a virtio-', NameOf(Id), ' device that ', Reason]);
  if FIsAttached then
    SetStatus(Status + [Failed]);
  Result := False;
end;

{ One step of a wait. An answer usually comes at once, so it spins before it sleeps. The timeouts are generous, since a
  busy host is slow, and ending the guest is worse than waiting. }
function TVirtioDevice.WaitedInVain(Since: TInstant): Boolean;
const
  Spin = 10 * Millisecond;
  Timeouts: array[Boolean] of TDuration = (30 * Second, 5 * Second);
begin
  if MonotonicNow - Since < Spin then
    Pause
  else
    SleepUntil(MonotonicNow + Millisecond);
  Result := MonotonicNow - Since > Timeouts[IsOptional];
end;

function TVirtioDevice.StatusIsSound: Boolean;
begin
  Result := (Status * [NeedsReset, Failed] = []) or GiveUp('has failed; the hypervisor''s log may say why');
end;

function TVirtioDevice.StillWorks: Boolean;
const
  Interval = 100 * Millisecond;
begin
  if MonotonicNow < FNextCheck then
    Exit(True);
  FNextCheck := MonotonicNow + Interval;
  Result := StatusIsSound;
end;

function TVirtioDevice.Open: Boolean;
var
  Halves: array[0..1] of DWord;
  Half: Integer;
  Began: TInstant;
begin
  if FIsOpen then
    Exit(True);
  FIsAttached := FIsAttached or Attach;
  if not FIsAttached then
    Exit(False);
  SetStatus([]);
  Began := MonotonicNow;
  while Status <> [] do
    if WaitedInVain(Began) and (Status <> []) then
      Exit(GiveUp('does not complete its reset'));
  SetStatus([Acknowledged]);
  SetStatus([Acknowledged, DriverFound]);
  for Half := 0 to 1 do
    Halves[Half] := OfferedFeatures(Half);
  FOffer := TFeatures(Halves);
  FIsOpen := (Version1 in FOffer) or GiveUp('is a legacy one: it does not offer virtio 1');
  Result := FIsOpen;
end;

function TVirtioDevice.Negotiate(const Wanted: TFeatures): Boolean;
var
  Half: Integer;
begin
  if not Open then
    Exit(False);
  FIsOpen := False;
  FFeatures := FOffer * (Wanted + [EventIndex, Version1, AccessPlatform]);
  for Half := 0 to 1 do
    AcceptFeatures(Half, PDWord(@FFeatures)[Half]);
  SetStatus([Acknowledged, DriverFound, FeaturesAccepted]);
  Result := (FeaturesAccepted in Status) or GiveUp('does not accept features that it has offered');
end;

function TVirtioDevice.OpenQueue(out Queue: TVirtQueue; Index, Limit: Integer; Core: Integer): Boolean;
var
  Size: Integer;
begin
  Size := Min(SelectQueue(Index), Limit);
  if Size <= 0 then
    Exit(GiveUp('lacks a queue that its driver needs'));
  Size := 1 shl BsrDWord(Size);
  Queue.Init(ReserveContiguous(TVirtQueue.BytesFor(Size)), Size, EventIndex in FFeatures);
  Queue.Doorbell.Value := Index;
  Result := EnableQueue(Queue, Core);
end;

function TVirtioDevice.Start: Boolean;
begin
  SetStatus([Acknowledged, DriverFound, FeaturesAccepted, DriverReady]);
  Result := StillWorks;
end;

function TVirtioDevice.Await(var Queue: TVirtQueue): Boolean;
var
  Began: TInstant;
begin
  Queue.Kick;
  Began := MonotonicNow;
  while not Queue.HasFinished do
  begin
    if not StillWorks then
      Exit(False);
    if WaitedInVain(Began) and not Queue.HasFinished then
      Exit(GiveUp('does not answer'));
  end;
  Result := True;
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
  core that is awake looks again before it sleeps, so no wake-up is lost. Reading the status is an exit, so that is
  left for an interrupt that no queue accounts for. }
procedure TVirtioDevice.HandleInterrupt;
var
  Listener: PListener;
  IsAccountedFor: Boolean = False;
begin
  Listener := FListeners;
  while Listener <> nil do
  begin
    if Listener^.Queue^.HasFinished then
    begin
      IsAccountedFor := IsAccountedFor or Listener^.Queue^.WantsInterrupt;
      if Listener^.Core <> CoreIndex then
        WakeCore(Listener^.Core);
    end;
    Listener := Listener^.Next;
  end;
  if not IsAccountedFor then
    StatusIsSound;
end;

end.
