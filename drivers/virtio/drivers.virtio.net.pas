{ The network stack's NIC: the first virtio-net device, with a pair of queues for each core as far as it
  has them, and whatever checksum and segmentation work it offers to do. }
{%link-when unit kernel.net.transports kernel.net.udp.datagrams}
unit Drivers.Virtio.Net;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.Nic, Drivers.Virtio.PacketQueue, Drivers.Virtio.Queue,
  Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Boot.Faults, Kernel.Boot.Launch, Kernel.Net.Buffer.Packets,
  Kernel.Net.Buffer.Wire, Kernel.Net.Link.Devices;

const
  { Repeatable: the cores that get the queues, in order. Without it, every core does. }
  CoreOption = 'anoa.netcore';

type
  PNicQueue = ^TNicQueue;
  TNicQueue = object(TPacketQueue)
    Merging: Boolean;
    function NewBuffer: PPacket; virtual;
    procedure TakeRest(Piece: PPacket; Count: Integer);
    procedure Receive(var Frames: TPacketList; Limit: Integer); virtual;
    procedure Transmit(var Frames: TPacketList); virtual;
  end;

function TNicQueue.NewBuffer: PPacket;
begin
  Result := NewPacket(0);
end;

{ The device shows all buffers of a frame at once (5.1.6.4.1). }
procedure TNicQueue.TakeRest(Piece: PPacket; Count: Integer);
begin
  while (Count > 0) and (Piece <> nil) do
  begin
    Piece^.More := TakeFilled;
    Piece := Piece^.More;
    Dec(Count);
  end;
end;

procedure TNicQueue.Receive(var Frames: TPacketList; Limit: Integer);
const
  SmallBurst = 16;
  { Ethernet, IPv4, and TCP with the options of a SYN. }
  LongestHeaders = 74;
var
  DataLimit: Integer;
  Frame: PPacket;
  Header: PFrameHeader;
begin
  { Few frames with data at a time let the host work on the first replies while we make the next. With a backlog it
    is busy anyway, and larger bursts save kicks. }
  DataLimit := Max(SmallBurst, FReceiving.FinishedCount div 2 - SmallBurst);
  while FReceiving.HasFinished and (Limit > 0) and (DataLimit > 0) do
  begin
    Dec(Limit);
    Frame := TakeFilled;
    if Frame^.Length < SizeOf(TFrameHeader) then
    begin
      FreePacket(Frame);
      Continue;
    end;
    Header := PFrameHeader(Frame^.Data);
    if (Header^.BufferCount > 1) and Merging then
      TakeRest(Frame, Header^.BufferCount - 1);
    { A checksum that is still needed means that the frame has never left the host's memory. }
    if Header^.Flags * [NeedsChecksum, ChecksumValid] <> [] then
      Frame^.Checksum := ChecksumTrusted;
    Frame^.Skip(SizeOf(TFrameHeader));
    Dec(DataLimit, Ord(Frame^.Length > LongestHeaders));
    Frames.Add(Frame);
  end;
  Tidy;
end;

procedure TNicQueue.Transmit(var Frames: TPacketList);
var
  Frame: PPacket;
  Header: PFrameHeader;
begin
  while (Frames.First <> nil) and MakeRoom(MaxFramePieces) do
  begin
    Frame := Frames.Take;
    Header := Frame^.Prepend(SizeOf(TFrameHeader));
    Header^ := Default(TFrameHeader);
    if Frame^.Checksum = ChecksumPartial then
    begin
      Header^.Flags := [NeedsChecksum];
      Header^.ChecksumStart := Frame^.ChecksumStart;
      Header^.ChecksumOffset := Frame^.ChecksumOffset;
    end;
    if Frame^.SegmentSize <> 0 then
    begin
      Header^.Segmentation := TcpSegments;
      Header^.SegmentSize := Frame^.SegmentSize;
      Header^.HeaderLength := Frame^.HeaderLength;
    end;
    Send(Frame);
  end;
  FSending.Kick;
end;

function WantedPairs: Integer;
begin
  Result := 0;
  while (Result < CoreTotal) and (Option(CoreOption, Result) <> nil) do
    Inc(Result);
  if Result = 0 then
    Result := CoreTotal;
end;

function CoreOfPair(Pair: Integer): Integer;
var
  Text: PChar;
  ErrorAt: Integer;
begin
  Text := Option(CoreOption, Pair);
  if Text = nil then
    Exit(Pair);
  Val(ShortString(Text), Result, ErrorAt);
  if (ErrorAt <> 0) or (Result < 0) or (Result >= CoreTotal) then
    Panic([CoreOption, '=', Text, ' names no core: they are 0 to ', CoreTotal - 1]);
end;

procedure AgreeOnFeatures(Nic: PVirtioDevice);
const
  Wanted = PlainFeatures + [FinishesChecksums, ChecksChecksums, NamesMtu, JoinsSegments, CutsSegments];
begin
  Nic^.Negotiate(Wanted);
  { Joined segments do not fit one page. }
  if Nic^.Features * [JoinsSegments, MergesBuffers] = [JoinsSegments] then
    Nic^.Negotiate(Wanted - [JoinsSegments]);
end;

procedure Describe(Nic: PVirtioDevice; var Device: TNetDevice);
const
  EthernetHeaderSize = 14;
  LongestInOnePage = PacketCapacity - SizeOf(TFrameHeader) - EthernetHeaderSize;
begin
  Device.Mac := NicMac(Nic);
  Device.Mtu := NicMtu(Nic);
  if (Device.Mtu > LongestInOnePage) and not (MergesBuffers in Nic^.Features) then
    Device.Mtu := LongestInOnePage;
  if FinishesChecksums in Nic^.Features then
    Include(Device.Offloads, ChecksumOffload);
  if CutsSegments in Nic^.Features then
    Include(Device.Offloads, SegmentationOffload);
  Device.QueueCount := NicPairs(Nic);
  if Device.QueueCount > WantedPairs then
    Device.QueueCount := WantedPairs;
end;

procedure SetUp(Nic: PVirtioDevice);
var
  Device: PNetDevice;
  Queue: PNicQueue;
  Pair: Integer;
begin
  if Nic = nil then
    Exit;
  AgreeOnFeatures(Nic);
  Device := ReserveObject(SizeOf(TNetDevice));
  Describe(Nic, Device^);
  for Pair := 0 to Device^.QueueCount - 1 do
  begin
    Queue := ReserveObject(SizeOf(TNicQueue));
    Queue^.Init(Nic, Pair, Device^.QueueCount, CoreOfPair(Pair));
    Queue^.Merging := MergesBuffers in Nic^.Features;
    Device^.Queues[Pair] := Queue;
  end;
  StartNic(Nic, Device^.QueueCount);
  RegisterNetDevice(Device);
end;

initialization
  SetUp(FindVirtioDevice(NetworkNic));
end.
