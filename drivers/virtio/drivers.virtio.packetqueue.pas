{ A receive and a transmit ring of packets: what the network and the socket device have in common.
  Nothing is copied; the device reads and writes the packets' own pages. }
unit Drivers.Virtio.PacketQueue;

{$include kernel.inc}

interface

uses
  Drivers.Virtio.Device, Drivers.Virtio.Queue, Kernel.Net.Buffer.Packets, Kernel.Net.Link.Devices, Kernel.Sched.Timers;

type
  TPacketQueue = object(TNetQueue)
  strict private
    FRetry: TTimer;
    { How much of the receive ring is left empty. Each buffer is replaced by two until the ring is full, so a guest
      touches little memory before its first reply. }
    FUnused: Integer;
    procedure FreeSent;
  protected
    FReceiving, FSending: TVirtQueue;
    { An empty packet to receive into, or nil. }
    function NewBuffer: PPacket; virtual; abstract;
    { The next buffer that the device has filled, or nil. }
    function TakeFilled: PPacket; inline;
    { Ends each Receive. }
    procedure Tidy; inline;
    procedure Replenish;
    { Whether the transmit ring can take so many more pieces. }
    function MakeRoom(Pieces: Integer): Boolean; inline;
    function Reclaim(Pieces: Integer): Boolean;
    procedure Send(Packet: PPacket); inline;
  public
    { Opens the queues 2 * Pair and 2 * Pair + 1, as one of so many pairs that share the memory. }
    constructor Init(Device: PVirtioDevice; Pair, PairCount, OwnerCore: Integer);
    function PrepareToSleep(AwaitRoom: Boolean): Boolean; virtual;
    procedure Resume; virtual;
  end;

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Mem.Pages, Kernel.Net.Buffer.Wire,
  Kernel.Sched.Threads;

const
  { Enough for a frame of 64 KiB and more. }
  MinDepth = 32;
  MaxDepth = 1024;
  { A device's receive buffers take at most this part of memory, unless MinDepth is more. }
  MemoryShare = 24;
  RetryInterval = 10 * Millisecond;

{ Waking the core is all that is needed: its loop calls Receive. }
procedure Wake(Context: Pointer);
begin
end;

constructor TPacketQueue.Init(Device: PVirtioDevice; Pair, PairCount, OwnerCore: Integer);
var
  Depth: SizeInt;
begin
  inherited Init(OwnerCore);
  Depth := PageTotal div (MemoryShare * PairCount);
  if Depth < MinDepth then
    Depth := MinDepth;
  if Depth > MaxDepth then
    Depth := MaxDepth;
  Device^.OpenQueue(FReceiving, 2 * Pair, Depth, Core);
  Device^.OpenQueue(FSending, 2 * Pair + 1, 2 * Depth, Core);
  if FSending.Size < MaxFramePieces then
    Device^.Refuse('has queues that are too short');
  FRetry.Handler := @Wake;
  FUnused := Max(0, FReceiving.Size - MinDepth);
end;

function TPacketQueue.TakeFilled: PPacket;
var
  Written: DWord;
begin
  Result := FReceiving.Take(Written);
  if Result <> nil then
    Result^.Length := Written;
end;

procedure TPacketQueue.FreeSent;
var
  Written: DWord;
begin
  while FSending.HasFinished do
    FreePacket(FSending.Take(Written));
end;

{ Sent pages are freed first, so that they are received into while they are still in the cache. }
procedure TPacketQueue.Replenish;
var
  Buffer: PPacket;
  Plenty: Boolean;
begin
  FreeSent;
  if FUnused > 0 then
    FUnused := Max(0, 2 * FUnused - Max(FUnused, FReceiving.Room));
  Plenty := CanSpare(FReceiving.Room, ReservedPages);
  while (FReceiving.Room > FUnused) and (Plenty or MayMakeFrame) do
  begin
    Buffer := NewBuffer;
    if Buffer = nil then
      Break;
    FReceiving.Append(PhysicalAddress(Buffer^.Data), Buffer^.Tailroom, DeviceWrites);
    FReceiving.Commit(Buffer);
  end;
  FReceiving.Kick;
end;

{ A device that has run dry wants a kick for each refill. While there is plenty to read, refills can be few. }
procedure TPacketQueue.Tidy;
begin
  if ((FReceiving.Room > FUnused) or FSending.HasFinished) and (FReceiving.FinishedCount <= FReceiving.Size div 4) then
    Replenish;
end;

function TPacketQueue.Reclaim(Pieces: Integer): Boolean;
begin
  FreeSent;
  Result := FSending.Room >= Pieces;
end;

function TPacketQueue.MakeRoom(Pieces: Integer): Boolean;
begin
  Result := (FSending.Room >= Pieces) or Reclaim(Pieces);
end;

procedure TPacketQueue.Send(Packet: PPacket);
var
  Piece: PPacket;
begin
  Piece := Packet;
  repeat
    { QEMU stops a device that is given an empty buffer. }
    if Piece^.Length > 0 then
      FSending.Append(PhysicalAddress(Piece^.Data), Piece^.Length, DeviceReads);
    Piece := Piece^.More;
  until Piece = nil;
  FSending.Commit(Packet);
end;

function TPacketQueue.PrepareToSleep(AwaitRoom: Boolean): Boolean;
begin
  { Without buffers no frame would come to wake us, and memory may be freed on another core. }
  if FReceiving.Room > FUnused then
    StartTimer(FRetry, RecentNow + RetryInterval);
  Result := FReceiving.EnableInterrupt;
  if AwaitRoom and Result then
    Result := (FSending.Room < MaxFramePieces) and FSending.EnableInterrupt;
end;

procedure TPacketQueue.Resume;
begin
  FReceiving.SuppressInterrupt;
  FSending.SuppressInterrupt;
end;

end.
