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
  Kernel.Base.Errno, Kernel.Boot.Shutdown, Kernel.Net.Link.Devices, Kernel.Process, Kernel.Sched.RemoteCalls;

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

{ The frames leave the queue only once all are in the array, so a bad array loses none. }
function TFrameQueue.Receive(out Frames: array of TFrame): Integer;
var
  Queue: PRawQueue;
  Next: PPacket;
begin
  Queue := Own;
  Queue^.Poll(Length(Frames));
  Next := Queue^.Waiting;
  Result := 0;
  while (Next <> nil) and (Result < Length(Frames)) do
  begin
    Frames[Result].FRaw := Next;
    Next := Next^.Next;
    Inc(Result);
  end;
  Queue^.Waiting := Next;
end;

{ Chains the frames from First on. That holds those surrendered so far if one of them raises an exception. }
procedure SurrenderEach(const Frames: array of TFrame; Count, Core: Integer; var First: PPacket);
var
  Index: SizeInt;
  Packet: PPacket;
begin
  for Index := Count - 1 downto 0 do
  begin
    Packet := Frames[Index].FRaw;
    Surrender(Packet, Core);
    Packet^.Next := First;
    First := Packet;
  end;
end;

procedure GiveBack(Packet: PPacket);
begin
  while Packet <> nil do
  begin
    Packet^.Tag := HeldByProgram;
    Packet := Packet^.Next;
  end;
end;

function TFrameQueue.Send(const Frames: array of TFrame; Count: Integer): Integer;
var
  Queue: PRawQueue;
  First: PPacket = nil;
begin
  Queue := Own;
  if (Count < 0) or (Count > Length(Frames)) then
    Refuse('cannot send %d frames from an array of %d', [Count, Length(Frames)]);
  if Count = 0 then
    Exit(0);
  try
    SurrenderEach(Frames, Count, Queue^.Pool.Core, First);
  except
    GiveBack(First);
    raise;
  end;
  Result := Queue^.Send(First);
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
  Forbid('TakeQueue');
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
  Card: TCard;

  function Open: TResult;
  begin
    Result := OpenRawQueues(Device^, MaxFrameSize, Card.FQueues[0..QueueCount - 1]);
  end;

begin
  Forbid('OpenCard');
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
  Card.FIndex := Index;
  Card.FQueueCount := QueueCount;
  Card.FMac := TMacAddress(Device^.Link.Mac);
  Result := Card;
end;

function KeepPolling: Boolean;
begin
  if not StopsAreHandled then
  begin
    StopsAreHandled := True;
    HandleStopRequests;
  end;
  ProgramYield;
  Result := not StopRequested;
end;

end.
