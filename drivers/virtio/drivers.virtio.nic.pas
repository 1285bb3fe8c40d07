{ What a virtio network NIC is (Virtio 1.2, 5.1), for both of its drivers: the one for the network stack,
  and the one for raw frames. }
unit Drivers.Virtio.Nic;

{$include kernel.inc}

interface

uses
  Drivers.Virtio.Device, Kernel.Net.Addresses;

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
  { Those that change no frame. }
  PlainFeatures = [NamesMac, MergesBuffers, HasControlQueue, HasManyQueues];

type
  {$push}{$packenum 1}{$packset 1}
  TFrameFlags = set of (NeedsChecksum, ChecksumValid);
  TSegmentation = (WholeFrame, TcpSegments);
  {$pop}

  { Stands before every frame. }
  PFrameHeader = ^TFrameHeader;
  TFrameHeader = packed record
    Flags: TFrameFlags;
    Segmentation: TSegmentation;
    HeaderLength, SegmentSize, ChecksumStart, ChecksumOffset, BufferCount: Word;
  end;

{ These three after Negotiate. A NIC that names no address gets a random one. }
function NicMac(Nic: PVirtioDevice): TMacAddress;
function NicMtu(Nic: PVirtioDevice): Integer;
function NicPairs(Nic: PVirtioDevice): Integer;
{ In place of Start, when so many pairs of queues have been opened. }
procedure StartNic(Nic: PVirtioDevice; Pairs: Integer);

implementation

uses
  Drivers.Virtio.Queue, Kernel.Arch.Layout, Kernel.Random;

const
  { In the configuration. }
  MacOffset = 0;
  MaxPairsOffset = 8;
  MtuOffset = 10;

function NicMac(Nic: PVirtioDevice): TMacAddress;
const
  Multicast = 1;
  LocallyAdministered = 2;
var
  Index: Integer;
begin
  if NamesMac in Nic^.Features then
    for Index := 0 to High(Result) do
      Result[Index] := Nic^.Configuration8(MacOffset + Index)
  else
  begin
    FillRandom(Result, SizeOf(Result));
    Result[0] := Result[0] and not Multicast or LocallyAdministered;
  end;
end;

function NicMtu(Nic: PVirtioDevice): Integer;
const
  EthernetMtu = 1500;
begin
  Result := EthernetMtu;
  if NamesMtu in Nic^.Features then
    Result := Nic^.Configuration16(MtuOffset);
end;

function NicPairs(Nic: PVirtioDevice): Integer;
begin
  Result := 1;
  if HasManyQueues in Nic^.Features then
    Result := Nic^.Configuration16(MaxPairsOffset);
end;

{ A NIC uses only its first pair until it is told otherwise (5.1.6.5.6). }
procedure StartNic(Nic: PVirtioDevice; Pairs: Integer);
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
  if HasControlQueue in Nic^.Features then
    Nic^.OpenQueue(Control, 2 * NicPairs(Nic), 2);
  Nic^.Start;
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
    Nic^.Refuse('cannot use the queues that it offers');
end;

end.
