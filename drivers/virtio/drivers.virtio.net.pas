{ virtio-net (Virtio 1.2, 5.1): every network card, with a pair of queues for each core as far as the
  card has them, and whatever checksum and segmentation work it offers to do. }
{%link-when unit kernel.net.transports kernel.net.datagrams}
unit Drivers.Virtio.Net;

{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Layout, Kernel.Cores, Kernel.Faults, Kernel.Launch, Kernel.Random, Kernel.Net.Addresses,
  Kernel.Net.Devices, Kernel.Net.Packets, Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.PacketQueue,
  Drivers.Virtio.Queue;

const
  { Features. }
  FinishesChecksums = 0;
  ChecksChecksums = 1;
  NamesMtu = 3;
  NamesMac = 5;
  JoinsSegments = 7;
  CutsSegments = 11;
  MergesBuffers = 15;
  HasControlQueue = 17;
  HasManyQueues = 22;

  { In the configuration. }
  MacOffset = 0;
  MaxPairsOffset = 8;
  MtuOffset = 10;

  EthernetMtu = 1500;
  EthernetHeaderSize = 14;
  CoreOption = 'anoa.netcore';

type
  {$push}{$packenum 1}{$packset 1}
  TFrameFlags = set of (NeedsChecksum, ChecksumValid);
  TSegmentation = (WholeFrame, TcpSegments);
  {$pop}

  PFrameHeader = ^TFrameHeader;
  TFrameHeader = packed record
    Flags: TFrameFlags;
    Segmentation: TSegmentation;
    HeaderLength, SegmentSize, ChecksumStart, ChecksumOffset, BufferCount: Word;
  end;

  PCardQueue = ^TCardQueue;
  TCardQueue = object(TPacketQueue)
    Merging: Boolean;
    function NewBuffer: PPacket; virtual;
    procedure TakeRest(Piece: PPacket; Count: Integer);
    procedure Receive(var Frames: TPacketList; Limit: Integer); virtual;
    procedure Transmit(var Frames: TPacketList); virtual;
  end;

var
  { Pairs are dealt to the cores in turn, across all cards. }
  PairsDealt: Integer;

function TCardQueue.NewBuffer: PPacket;
begin
  Result := NewPacket(0);
end;

{ The device shows all buffers of a frame at once (5.1.6.4.1). }
procedure TCardQueue.TakeRest(Piece: PPacket; Count: Integer);
begin
  while (Count > 0) and (Piece <> nil) do
  begin
    Piece^.More := TakeFilled;
    Piece := Piece^.More;
    Dec(Count);
  end;
end;

procedure TCardQueue.Receive(var Frames: TPacketList; Limit: Integer);
var
  Frame: PPacket;
  Header: PFrameHeader;
begin
  while FReceiving.HasFinished and (Limit > 0) do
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
    Frames.Add(Frame);
  end;
  Tidy;
end;

procedure TCardQueue.Transmit(var Frames: TPacketList);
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

{ How many cores the options name for the queues; 0 if they leave it to us. }
function NamedCoreCount: Integer;
begin
  Result := 0;
  while Option(CoreOption, Result) <> nil do
    Inc(Result);
end;

function DealCore: Integer;
var
  Text: PChar;
  Error: Integer;
begin
  Result := PairsDealt mod CoreTotal;
  if NamedCoreCount > 0 then
  begin
    Text := Option(CoreOption, PairsDealt mod NamedCoreCount);
    Val(ShortString(Text), Result, Error);
    if (Error <> 0) or (Result < 0) or (Result >= CoreTotal) then
      Panic([CoreOption, '=', Text, ' names no core: they are 0 to ', CoreTotal - 1]);
  end;
  Inc(PairsDealt);
end;

procedure AgreeOnFeatures(Device: PVirtioDevice);
const
  Wanted = [FinishesChecksums, ChecksChecksums, NamesMtu, NamesMac, JoinsSegments, CutsSegments, MergesBuffers,
    HasControlQueue, HasManyQueues];
begin
  Device^.Negotiate(Wanted);
  { Joined segments do not fit one page. }
  if Device^.Features * [JoinsSegments, MergesBuffers] = [JoinsSegments] then
    Device^.Negotiate(Wanted - [JoinsSegments]);
end;

procedure Describe(Device: PVirtioDevice; var Card: TNetDevice);
const
  Multicast = 1;
  LocallyAdministered = 2;
  LongestInOnePage = PacketCapacity - SizeOf(TFrameHeader) - EthernetHeaderSize;
var
  Index: Integer;
begin
  if NamesMac in Device^.Features then
    for Index := 0 to High(Card.Mac) do
      Card.Mac[Index] := Device^.Configuration8(MacOffset + Index)
  else
  begin
    FillRandom(Card.Mac, SizeOf(Card.Mac));
    Card.Mac[0] := Card.Mac[0] and not Multicast or LocallyAdministered;
  end;
  Card.Mtu := EthernetMtu;
  if NamesMtu in Device^.Features then
    Card.Mtu := Device^.Configuration16(MtuOffset);
  if (Card.Mtu > LongestInOnePage) and not (MergesBuffers in Device^.Features) then
    Card.Mtu := LongestInOnePage;
  if FinishesChecksums in Device^.Features then
    Include(Card.Offloads, ChecksumOffload);
  if CutsSegments in Device^.Features then
    Include(Card.Offloads, SegmentationOffload);
end;

{ A card uses only its first pair until it is told otherwise (5.1.6.5.6). }
procedure StartWithPairs(Device: PVirtioDevice; Pairs, MaxPairs: Integer);
const
  MultiQueueClass = 4;
  SetPairs = 0;
  Succeeded = 0;
type
  TCommand = packed record
    CommandClass, Command: Byte;
    Pairs: Word;
    Outcome: Byte;
  end;
var
  Control: TVirtQueue;
  Command: ^TCommand;
  Written: DWord;
begin
  if HasControlQueue in Device^.Features then
    Device^.OpenQueue(Control, 2 * MaxPairs, 2);
  Device^.Start;
  if Pairs = 1 then
    Exit;
  Command := ReserveObject(SizeOf(TCommand));
  Command^.CommandClass := MultiQueueClass;
  Command^.Command := SetPairs;
  Command^.Pairs := Pairs;
  Control.Append(PhysicalAddress(Command), SizeOf(TCommand) - SizeOf(Byte), DeviceReads);
  Control.Add(PhysicalAddress(@Command^.Outcome), SizeOf(Byte), DeviceWrites, Command);
  Control.Await(Written);
  if Command^.Outcome <> Succeeded then
    Device^.Refuse('cannot use the queues that it offers');
end;

procedure SetUpCard(Device: PVirtioDevice);
var
  Card: PNetDevice;
  Queue: PCardQueue;
  MaxPairs, Pair: Integer;
begin
  AgreeOnFeatures(Device);
  Card := ReserveObject(SizeOf(TNetDevice));
  Describe(Device, Card^);
  MaxPairs := 1;
  if HasManyQueues in Device^.Features then
    MaxPairs := Device^.Configuration16(MaxPairsOffset);
  Card^.QueueCount := CoreTotal;
  if (NamedCoreCount > 0) and (NamedCoreCount < CoreTotal) then
    Card^.QueueCount := NamedCoreCount;
  if Card^.QueueCount > MaxPairs then
    Card^.QueueCount := MaxPairs;
  for Pair := 0 to Card^.QueueCount - 1 do
  begin
    Queue := ReserveObject(SizeOf(TCardQueue));
    Queue^.Init(Device, Pair, Card^.QueueCount, DealCore);
    Queue^.Merging := MergesBuffers in Device^.Features;
    Card^.Queues[Pair] := Queue;
  end;
  StartWithPairs(Device, Card^.QueueCount, MaxPairs);
  RegisterNetDevice(Card);
end;

procedure SetUpCards;
var
  Index: Integer;
begin
  Index := 0;
  while FindVirtioDevice(NetworkCard, Index) <> nil do
  begin
    SetUpCard(FindVirtioDevice(NetworkCard, Index));
    Inc(Index);
  end;
end;

initialization
  SetUpCards;
end.
