{ virtio-net for programs that handle frames themselves. It asks for no offload, so frames are just as on
  the wire, and for no interrupt. }
{%link-when unit kernel.net.link.raw}
unit Drivers.Virtio.RawNet;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.Nic, Drivers.Virtio.Queue, Kernel.Arch.Layout,
  Kernel.Net.Link.Raw;

const
  RingDepth = 256;
  { A full receive ring, a full transmit ring, and twice as many for the program to hold. }
  PoolSize = 4 * RingDepth;

type
  PRawNicQueue = ^TRawNicQueue;
  TRawNicQueue = object(TRawQueue)
    Receiving, Sending: TVirtQueue;
    { The buffers still to come of a frame that was too long for one. }
    Surplus: Integer;
    procedure Refill;
    function Receive(Frames: PPointer; Limit: Integer): Integer; virtual;
    function Send(Frames: PPointer; Count: Integer): Integer; virtual;
    function Room: Integer; virtual;
  end;

function HeaderOf(Frame: PRawFrame): PFrameHeader; inline;
begin
  Result := PFrameHeader(Frame^.Data) - 1;
end;

function TRawNicQueue.Room: Integer;
var
  Written: DWord;
  Frame: PRawFrame;
begin
  while Sending.HasFinished do
  begin
    Frame := Sending.Take(Written);
    Frame^.Recycle;
  end;
  Result := Sending.Room;
end;

procedure TRawNicQueue.Refill;
var
  Frame: PRawFrame;
begin
  while (Receiving.Room > 0) and (Pool.FirstFree <> nil) do
  begin
    Frame := Pool.Take;
    { A NIC that cannot merge buffers leaves this field alone. }
    HeaderOf(Frame)^.BufferCount := 1;
    Receiving.Append(PhysicalAddress(Frame^.Data - SizeOf(TFrameHeader)),
      SizeOf(TFrameHeader) + Frame^.Ceiling - Frame^.Data, DeviceWrites);
    Receiving.Commit(Frame);
  end;
  Receiving.Kick;
end;

function TRawNicQueue.Receive(Frames: PPointer; Limit: Integer): Integer;
var
  Frame: PRawFrame;
  Written: DWord;
begin
  Result := 0;
  while Receiving.HasFinished and (Result < Limit) do
  begin
    Frame := Receiving.Take(Written);
    if (Surplus = 0) and (HeaderOf(Frame)^.BufferCount > 1) then
    begin
      Surplus := HeaderOf(Frame)^.BufferCount;
      Inc(Oversized);
    end;
    if Surplus > 0 then
    begin
      Dec(Surplus);
      Frame^.Recycle;
      Continue;
    end;
    Frame^.Length := SizeInt(Written) - SizeOf(TFrameHeader);
    Frame^.HeldByProgram := True;
    Inc(ReceivedBytes, Frame^.Length);
    Frames[Result] := Frame;
    Inc(Result);
  end;
  Inc(Received, Result);
  if Sending.HasFinished then
    Room;
  if Receiving.Room > 0 then
    Refill;
end;

function TRawNicQueue.Send(Frames: PPointer; Count: Integer): Integer;
var
  Index: Integer;
  Frame: PRawFrame;
begin
  if Sending.Room < Count then
    Room;
  Result := 0;
  for Index := 0 to Count - 1 do
  begin
    Frame := Frames[Index];
    if (Sending.Room = 0) or (Frame^.Length < ShortestFrame) then
    begin
      Frame^.Recycle;
      Continue;
    end;
    HeaderOf(Frame)^ := Default(TFrameHeader);
    Sending.Append(PhysicalAddress(Frame^.Data - SizeOf(TFrameHeader)), SizeOf(TFrameHeader) + Frame^.Length,
      DeviceReads);
    Sending.Commit(Frame);
    Inc(SentBytes, Frame^.Length);
    Inc(Result);
  end;
  Sending.Kick;
  Inc(Sent, Result);
  Inc(Dropped, Count - Result);
end;

function Open(var Request: TRawNic): TRawOutcome;
var
  Nic: PVirtioDevice;
  Queue: PRawNicQueue;
  Pair: Integer;
begin
  Nic := FindVirtioDevice(NetworkNic, Request.Index);
  if Nic = nil then
    Exit(NoSuchNic);
  if Nic^.IsStarted then
    Exit(NicInUse);
  Nic^.Negotiate(PlainFeatures);
  if Request.QueueCount > NicPairs(Nic) then
  begin
    Request.QueueCount := NicPairs(Nic);
    Exit(TooFewQueues);
  end;
  Request.Mac := NicMac(Nic);
  for Pair := 0 to Request.QueueCount - 1 do
  begin
    Queue := ReserveObject(SizeOf(TRawNicQueue));
    Queue^.Init;
    if not Queue^.Pool.Init(PoolSize, Request.FrameSize) then
      Exit(NoMemoryForNic);
    Nic^.OpenQueue(Queue^.Receiving, 2 * Pair, RingDepth);
    Nic^.OpenQueue(Queue^.Sending, 2 * Pair + 1, RingDepth);
    Request.Queues[Pair] := Queue;
  end;
  StartNic(Nic, Request.QueueCount);
  Result := NicOpened;
end;

procedure OpenCard(Request: Pointer);
begin
  TRawNic(Request^).Outcome := Open(TRawNic(Request^));
end;

initialization
  while FindVirtioDevice(NetworkNic, RawNicCount) <> nil do
    Inc(RawNicCount);
  OpenRawNic := @OpenCard;
end.
