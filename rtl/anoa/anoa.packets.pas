{ Raw Ethernet frames, for network functions: a core takes a NIC's queue and polls it for bursts of frames,
  with no copy, interrupt or allocation. }
unit Anoa.Packets;

{$include anoa.inc}

interface

uses
  SysUtils, Kernel.Base.Cores, Kernel.Net.Buffer.Packets, Kernel.Net.Link.Raw;

type
  EPacketError = class(Exception);

  TMacAddress = array[0..5] of Byte;

  { Refers to a buffer that belongs to the program until it is sent or freed, on the core that got it. }
  TFrame = record
  private
    FRaw: PPacket;
    function GetData: PByte; inline;
    function GetLength: SizeInt; inline;
    procedure SetLength(Value: SizeInt);
  public
    { Moves the start back by Count bytes, or forward if that is negative; the end stays where it is. }
    procedure Prepend(Count: SizeInt);
    procedure Free;
    { Starts at the Ethernet header. }
    property Data: PByte read GetData;
    property Length: SizeInt read GetLength write SetLength;
  end;

  TQueueCounters = record
    Received, ReceivedBytes, Sent, SentBytes: Int64;
    { Frames that arrived longer than the NIC's MaxFrameSize. }
    Oversized: Int64;
    { Frames given to Send for which there was no room, or which lacked an Ethernet header. }
    Dropped: Int64;
  end;

  { A receive ring, a transmit ring and a pool of buffers, for the core that took it. }
  TFrameQueue = record
  private
    FRaw: PRawQueue;
    function Own: PRawQueue; inline;
  public
    { Never waits; returns how many frames it put at the start of the array. }
    function Receive(out Frames: array of TFrame): Integer;
    { Takes all the frames, which may come from any queue of this core. Those without room are dropped: the result is
      the number of the others. }
    function Send(const Frames: array of TFrame; Count: Integer): Integer;
    { How many frames Send would take now without dropping any. }
    function Room: Integer;
    { An empty frame; false if the pool has none. }
    function NewFrame(out Frame: TFrame): Boolean;
    { Any core may ask. }
    function Counters: TQueueCounters;
  end;

  { Stays open until the guest ends. }
  TCard = record
  private
    FIndex, FQueueCount: Integer;
    FMac: TMacAddress;
    FQueues: array[0..MaxCores - 1] of PRawQueue;
  public
    { For the calling core, once. }
    function TakeQueue(Index: Integer = 0): TFrameQueue;
    property Mac: TMacAddress read FMac;
  end;

function CardCount: Integer;
{ The host spreads the flows over all QueueCount queues, so each must be taken and polled. }
function OpenCard(Index: Integer; QueueCount: Integer = 1; MaxFrameSize: Integer = 1522): TCard;
{ The condition of a polling loop: gives the core's other threads a turn, and is false once a stop was asked for. }
function KeepPolling: Boolean;

implementation

uses
  Kernel.Base.Errno, Kernel.Base.Sizes, Kernel.Boot.Shutdown, Kernel.Net.Link.Devices, Kernel.Sched.RemoteCalls,
  Kernel.Sched.Threads;

type
  PFrame = ^TFrame;

const
  LeastFrameSize = 1514;
  GreatestFrameSize = 16384;

var
  StopsAreHandled: Boolean;

{ Apart, so that the routines which check need no frame for strings. }
procedure Refuse(Reason: PChar; const Values: array of const);
begin
  raise EPacketError.CreateFmt(Reason, Values);
end;

function TFrame.GetData: PByte;
begin
  Result := FRaw^.Data;
end;

function TFrame.GetLength: SizeInt;
begin
  Result := FRaw^.Length;
end;

procedure TFrame.SetLength(Value: SizeInt);
var
  Room: SizeInt;
begin
  Room := FRaw^.Storage + FRaw^.Pool^.Capacity - FRaw^.Data;
  if (Value < 0) or (Value > Room) then
    Refuse('a length of %d does not fit a frame that holds %d bytes', [Value, Room]);
  FRaw^.Length := Value;
end;

procedure TFrame.Prepend(Count: SizeInt);
var
  Room: SizeInt;
begin
  Room := FRaw^.Data - FRaw^.Storage - DeviceHeadroom;
  if (Count > Room) or (Count < -FRaw^.Length) then
    Refuse('cannot prepend %d bytes to a frame of %d with room for %d', [Count, FRaw^.Length, Room]);
  FRaw^.Prepend(Count);
end;

procedure RefuseFrame(Packet: PPacket);
begin
  if Packet^.Pool^.Core <> CoreIndex then
    Refuse('a frame of core %d was used on core %d', [Packet^.Pool^.Core, CoreIndex]);
  Refuse('the frame has already been sent or freed', []);
end;

{ Takes a frame back from the program, which is running on that core. }
procedure Surrender(Packet: PPacket; Core: Integer); inline;
begin
  if (Packet^.Pool^.Core <> Core) or (Packet^.Tag <> HeldByProgram) then
    RefuseFrame(Packet);
  Packet^.Tag := 0;
end;

procedure TFrame.Free;
var
  Packet: PPacket;
begin
  Packet := FRaw;
  Surrender(Packet, CoreIndex);
  Packet^.Pool^.Recycle(Packet);
end;

procedure RefuseQueue(Queue: PRawQueue);
begin
  Refuse('a queue of core %d was used on core %d', [Queue^.Pool.Core, CoreIndex]);
end;

function TFrameQueue.Own: PRawQueue;
begin
  Result := FRaw;
  if Result^.Pool.Core <> CoreIndex then
    RefuseQueue(Result);
end;

{ Not inline, or the compiler would drop a store of what is there already. }
procedure Store(out Place: TFrame; Value: PPacket);
begin
  Place.FRaw := Value;
end;

{ Writes to each page of the array, so that a bad one faults here, where that is an exception, and not in the kernel. }
procedure ProbeForWriting(Frames: PFrame; Last: SizeInt); inline;
const
  FramesPerPage = PageSize div SizeOf(TFrame);
begin
  while Last > 0 do
  begin
    Store(Frames[Last], Frames[Last].FRaw);
    Dec(Last, FramesPerPage);
  end;
  Store(Frames[0], Frames[0].FRaw);
end;

function TFrameQueue.Receive(out Frames: array of TFrame): Integer;
begin
  if Length(Frames) > 0 then
    ProbeForWriting(@Frames, High(Frames));
  Result := Own^.Receive(@Frames, Length(Frames));
end;

function TFrameQueue.Send(const Frames: array of TFrame; Count: Integer): Integer;
var
  Queue: PRawQueue;
  Index: Integer;
begin
  Queue := Own;
  if (Count < 0) or (Count > Length(Frames)) then
    Refuse('cannot send %d frames from an array of %d', [Count, Length(Frames)]);
  if Count = 0 then
    Exit(0);
  for Index := 0 to Count - 1 do
    Surrender(Frames[Index].FRaw, Queue^.Pool.Core);
  Result := Queue^.Send(@Frames, Count);
end;

function TFrameQueue.Room: Integer;
begin
  Result := Own^.Queue^.Room;
end;

function TFrameQueue.NewFrame(out Frame: TFrame): Boolean;
begin
  if Own^.Pool.IsEmpty then
    FRaw^.Queue^.Room;
  Frame.FRaw := FRaw^.Pool.Take(RawHeadroom);
  Result := Frame.FRaw <> nil;
  if Result then
    Frame.FRaw^.Tag := HeldByProgram;
end;

function TFrameQueue.Counters: TQueueCounters;
begin
  Result.Received := FRaw^.Received;
  Result.ReceivedBytes := FRaw^.ReceivedBytes;
  Result.Sent := FRaw^.Sent;
  Result.SentBytes := FRaw^.SentBytes;
  Result.Oversized := FRaw^.Oversized;
  Result.Dropped := FRaw^.Dropped;
end;

function TCard.TakeQueue(Index: Integer): TFrameQueue;
begin
  if (Index < 0) or (Index >= FQueueCount) then
    Refuse('there is no queue %d: card %d was opened with %d', [Index, FIndex, FQueueCount]);
  Result.FRaw := FQueues[Index];
  if InterlockedCompareExchange(Result.FRaw^.Pool.Core, CoreIndex, NoCore) <> NoCore then
    Refuse('core %d has already taken queue %d of card %d', [Result.FRaw^.Pool.Core, Index, FIndex]);
end;

function CardCount: Integer;
begin
  Result := NetDeviceCount;
end;

function OpenCard(Index, QueueCount, MaxFrameSize: Integer): TCard;
var
  Device: PNetDevice;

  function Open: TResult;
  begin
    Result := OpenRawQueues(Device^, MaxFrameSize, OpenCard.FQueues[0..QueueCount - 1]);
  end;

begin
  if (QueueCount < 1) or (QueueCount > MaxCores) then
    Refuse('a card has 1 to %d queues, not %d', [MaxCores, QueueCount]);
  if (MaxFrameSize < LeastFrameSize) or (MaxFrameSize > GreatestFrameSize) then
    Refuse('MaxFrameSize is %d to %d, not %d', [LeastFrameSize, GreatestFrameSize, MaxFrameSize]);
  Device := NetDevice(Index);
  if Device = nil then
    Refuse('there is no card %d: the guest has %d, one for each --net', [Index, CardCount]);
  case -CallOnCore(0, @Open, InThread) of
    EBUSY: Refuse('card %d is in use, by the network stack or by an earlier OpenCard', [Index]);
    ERANGE: Refuse('card %d has %d queue(s), not %d', [Index, Device^.MaxQueues, QueueCount]);
    ENOMEM: Refuse('too little memory for the buffers of card %d', [Index]);
  end;
  Result.FIndex := Index;
  Result.FQueueCount := QueueCount;
  Result.FMac := TMacAddress(Device^.Link.Mac);
end;

function KeepPolling: Boolean;
begin
  if not StopsAreHandled then
  begin
    StopsAreHandled := True;
    HandleStopRequests;
  end;
  YieldThread;
  Result := not StopRequested;
end;

end.
