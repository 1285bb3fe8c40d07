{ virtio-vsock (Virtio 1.2, 5.10): carries the packets of Kernel.Net.Vsock. The builder links it for --net vsock. }
unit Drivers.Virtio.Vsock;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.PacketQueue, Drivers.Virtio.Queue, Kernel.Arch.Layout,
  Kernel.Net.Buffer.Packets, Kernel.Net.Link.Devices, Kernel.Net.Vsock, Kernel.Net.Vsock.Wire;

const
  CidOffset = 0;
  EventQueue = 2;
  TransportReset = 0;

type
  TSocketQueue = object(TPacketQueue)
    Virtio: PVirtioDevice;
    Events: TVirtQueue;
    Event: DWord;
    constructor Init(Device: PVirtioDevice);
    procedure AskForEvent;
    procedure TakeEvent;
    procedure Receive(var Packets: TPacketList; Limit: Integer); virtual;
    procedure Transmit(var Packets: TPacketList); virtual;
    function PrepareToSleep(AwaitRoom: Boolean): Boolean; virtual;
    procedure Resume; virtual;
  end;

constructor TSocketQueue.Init(Device: PVirtioDevice);
const
  Settings: TQueueSettings = (Core: VsockDeviceCore; Pool: nil; Headroom: VsockHeadroom);
begin
  inherited Init(Device, 0, 1, Settings);
  { vhost-device-vsock returns some buffers untouched; an old header in one would pass for a new packet. }
  FClearedBytes := SizeOf(TVsockHeader);
  Virtio := Device;
  Device^.OpenQueue(Events, EventQueue, 2, VsockDeviceCore);
end;

procedure TSocketQueue.AskForEvent;
begin
  Event := High(DWord);
  Events.Add(PhysicalAddress(@Event), SizeOf(Event), DeviceWrites, @Event);
  Events.Kick;
end;

{ After a snapshot or a migration the host has forgotten all connections (5.10.6.7). Firecracker delivers nothing more
  until it has the buffer back. }
procedure TSocketQueue.TakeEvent;
var
  Written: DWord;
begin
  Events.Take(Written);
  if Event = TransportReset then
    ResetVsock(Virtio^.Configuration32(CidOffset));
  AskForEvent;
end;

procedure TSocketQueue.Receive(var Packets: TPacketList; Limit: Integer);
var
  Packet: PPacket;
begin
  if Events.HasFinished then
    TakeEvent;
  while FReceiving.HasFinished and (Limit > 0) do
  begin
    Dec(Limit);
    Packet := TakeFilled;
    Packets.Add(Packet);
  end;
  Tidy;
end;

procedure TSocketQueue.Transmit(var Packets: TPacketList);
begin
  while (Packets.First <> nil) and MakeRoomFor(Packets.First) do
    Send(Packets.Take, 0);
  FSending.Kick;
end;

function TSocketQueue.PrepareToSleep(AwaitRoom: Boolean): Boolean;
begin
  Result := inherited PrepareToSleep(AwaitRoom) and Events.EnableInterrupt;
end;

procedure TSocketQueue.Resume;
begin
  inherited Resume;
  Events.SuppressInterrupt;
end;

procedure SetUp(Device: PVirtioDevice);
var
  Queue: ^TSocketQueue;
begin
  if Device = nil then
    Exit;
  Device^.Negotiate([]);
  Queue := ReserveObject(SizeOf(TSocketQueue));
  Queue^.Init(Device);
  Device^.Watch;
  Device^.Start;
  Queue^.AskForEvent;
  StartVsock(Queue, Device^.Configuration32(CidOffset));
end;

initialization
  SetUp(FindVirtioDevice(SocketDevice));
end.
