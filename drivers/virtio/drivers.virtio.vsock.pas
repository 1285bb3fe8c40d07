{ virtio-vsock (Virtio 1.2, 5.10): carries the packets of Kernel.Net.Vsock. The builder links it for --net vsock. }
unit Drivers.Virtio.Vsock;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.PacketQueue, Drivers.Virtio.Queue,
  Kernel.Net.Buffer.Packets, Kernel.Net.Link.Devices, Kernel.Net.Vsock, Kernel.Net.Vsock.Wire;

const
  CidOffset = 0;
  EventQueue = 2;

type
  TSocketQueue = object(TPacketQueue)
    constructor Init(Device: PVirtioDevice);
    procedure Receive(var Packets: TPacketList; Limit: Integer); virtual;
    procedure Transmit(var Packets: TPacketList); virtual;
  end;

constructor TSocketQueue.Init(Device: PVirtioDevice);
const
  Settings: TQueueSettings = (Core: VsockDeviceCore; Pool: nil; Headroom: VsockHeadroom);
begin
  inherited Init(Device, 0, 1, Settings);
  { vhost-device-vsock returns some buffers untouched; an old header in one would pass for a new packet. }
  FClearedBytes := SizeOf(TVsockHeader);
end;

procedure TSocketQueue.Receive(var Packets: TPacketList; Limit: Integer);
var
  Packet: PPacket;
begin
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

procedure SetUp(Device: PVirtioDevice);
var
  Queue: ^TSocketQueue;
  Events: TVirtQueue;
begin
  if Device = nil then
    Exit;
  Device^.Negotiate([]);
  Queue := ReserveObject(SizeOf(TSocketQueue));
  Queue^.Init(Device);
  { The one event tells of a migration, which Anoa does not follow. But a device starts only with all its queues. }
  Device^.OpenQueue(Events, EventQueue, 2);
  Device^.Start;
  StartVsock(Queue, Device^.Configuration32(CidOffset));
end;

initialization
  SetUp(FindVirtioDevice(SocketDevice));
end.
