{ A network device for a program that handles its frames itself: no offloads, no interrupts, and for each queue a pool
  of buffers that the device reads and writes in place. }
unit Kernel.Net.Link.Raw;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Net.Buffer.Packets, Kernel.Net.Link.Devices;

const
  { The room before a new frame: the device's, and after it some for the program's own headers. }
  RawHeadroom = DeviceHeadroom + 112;
  { The tag of a packet that the program holds. The others have 0. }
  HeldByProgram = 1;

type
  PRawQueue = ^TRawQueue;
  TRawQueue = record
  private
    function HandOut(Next: PPacket; Frames: PPointer): Integer;
  public
    Queue: PNetQueue;
    Pool: TPacketPool;
    Received, ReceivedBytes, Sent, SentBytes, Oversized, Dropped: Int64;
    { Returns how many frames it put into the array. Each is of one piece. }
    function Receive(Frames: PPointer; Limit: Integer): Integer; inline;
    { Takes all the frames, and returns how many it did not have to drop. }
    function Send(Frames: PPointer; Count: Integer): Integer;
  end;

{ On the first core. Fills in every element of Queues, or gives -EBUSY, -ENOMEM, or -ERANGE if the device has fewer. }
function OpenRawQueues(var Device: TNetDevice; FrameSize: Integer; out Queues: array of PRawQueue): TResult;

implementation

uses
  Kernel.Base.Cores, Kernel.Mem.Objects, Kernel.Mem.Vm.Access, Kernel.Net.Link.Ethernet;

const
  { A quarter each fills the receive and the transmit ring, and the program can hold the rest. }
  PoolSize = 1024;

{ Gives the program a list of frames, but for those that took more than one buffer. }
function TRawQueue.HandOut(Next: PPacket; Frames: PPointer): Integer;
var
  Frame: PPacket;
begin
  Result := 0;
  while Next <> nil do
  begin
    Frame := Next;
    Next := Frame^.Next;
    if Frame^.More <> nil then
    begin
      Inc(Oversized);
      FreePacket(Frame);
      Continue;
    end;
    Frame^.Tag := HeldByProgram;
    Inc(ReceivedBytes, Frame^.Length);
    Frames[Result] := Frame;
    Inc(Result);
  end;
  Inc(Received, Result);
end;

function TRawQueue.Receive(Frames: PPointer; Limit: Integer): Integer;
var
  Arrived: TPacketList;
begin
  Arrived.First := nil;
  Arrived.Count := 0;
  Queue^.Receive(Arrived, Limit);
  Result := 0;
  if Arrived.First <> nil then
    Result := HandOut(Arrived.First, Frames);
end;

function TRawQueue.Send(Frames: PPointer; Count: Integer): Integer;
var
  Leaving: TPacketList;
  Frame: PPacket;
  Index: Integer;
  Bytes: Int64 = 0;
begin
  Leaving.First := nil;
  Leaving.Count := 0;
  for Index := 0 to Count - 1 do
  begin
    Frame := Frames[Index];
    if Frame^.Length < SizeOf(TEthernetHeader) then
      FreePacket(Frame)
    else
    begin
      Inc(Bytes, Frame^.Length);
      Leaving.Add(Frame);
    end;
  end;
  Result := Leaving.Count;
  Queue^.Transmit(Leaving);
  Dec(Result, Leaving.Count);
  while Leaving.First <> nil do
  begin
    Frame := Leaving.Take;
    Dec(Bytes, Frame^.Length);
    FreePacket(Frame);
  end;
  Inc(SentBytes, Bytes);
  Inc(Sent, Result);
  Inc(Dropped, Count - Result);
end;

function OpenRawQueues(var Device: TNetDevice; FrameSize: Integer; out Queues: array of PRawQueue): TResult;
var
  Settings: array[0..MostQueues - 1] of TQueueSettings;
  Index: Integer;
begin
  if Device.QueueCount > 0 then
    Exit(-EBUSY);
  Device.Negotiate(False);
  if Length(Queues) > Device.MaxQueues then
    Exit(-ERANGE);
  for Index := 0 to High(Queues) do
  begin
    Queues[Index] := AllocateObject(SizeOf(TRawQueue));
    if (Queues[Index] = nil) or not Queues[Index]^.Pool.Init(PoolSize, RawHeadroom + FrameSize) then
      Exit(-ENOMEM);
    Queues[Index]^.Pool.Core := NoCore;
    Settings[Index].Core := NoCore;
    Settings[Index].Pool := @Queues[Index]^.Pool;
    Settings[Index].Headroom := RawHeadroom;
  end;
  Device.Start(Settings[0..High(Queues)]);
  for Index := 0 to High(Queues) do
    Queues[Index]^.Queue := Device.Queues[Index];
  { The program may have a system call fill a frame. }
  AllowCopyOutToPages;
  Result := Success;
end;

end.
