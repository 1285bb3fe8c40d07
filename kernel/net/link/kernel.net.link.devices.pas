{ What a network device is. A driver implements these objects and registers its device; the devices know
  nothing of the stack, which is only one possible user of their queues. }
unit Kernel.Net.Link.Devices;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses, Kernel.Net.Buffer.Packets;

const
  { The most pieces of a frame to send: 64 KiB and its headers. }
  MaxFramePieces = 18;

type
  { A pair of receive and transmit rings. Only its core calls it. Frames start at the Ethernet header. }
  PNetQueue = ^TNetQueue;
  TNetQueue = object
    Core: Integer;
    constructor Init(OwnerCore: Integer);
    { Adds up to Limit frames to the list, refills the ring and frees the frames that have been sent.
      The core's loop calls this on every round, so it is quick when there is nothing to do. }
    procedure Receive(var Frames: TPacketList; Limit: Integer); virtual; abstract;
    { Takes frames off the front of the list while the ring has room, and notifies the device once. }
    procedure Transmit(var Frames: TPacketList); virtual; abstract;
    { Asks for the core to be woken by a received frame or, with AwaitRoom, by a sent one. False if that has
      happened already. }
    function PrepareToSleep(AwaitRoom: Boolean): Boolean; virtual; abstract;
    { Suppresses the notifications again. }
    procedure Resume; virtual; abstract;
  end;

  { Work that a device does for frames to send; see TPacket. }
  TOffload = (ChecksumOffload, SegmentationOffload);
  TOffloads = set of TOffload;

  PNetDevice = ^TNetDevice;
  TNetDevice = record
    Mac: TMacAddress;
    { The longest IP packet: 1500 unless the device names another. }
    Mtu: Integer;
    Offloads: TOffloads;
    { At least one queue, and at most one for each core. }
    QueueCount: Integer;
    Queues: array[0..63] of PNetQueue;
  end;

{ At set-up, for the card on which the stack is to serve. The record must stay where it is. }
procedure RegisterNetDevice(Device: PNetDevice);
{ Nil if there is none. }
function NetDevice: PNetDevice;

implementation

var
  Registered: PNetDevice;

constructor TNetQueue.Init(OwnerCore: Integer);
begin
  Core := OwnerCore;
end;

procedure RegisterNetDevice(Device: PNetDevice);
begin
  Registered := Device;
end;

function NetDevice: PNetDevice;
begin
  Result := Registered;
end;

end.
