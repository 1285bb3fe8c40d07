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
    procedure Admit(Next: PPacket);
  public
    Queue: PNetQueue;
    Pool: TPacketPool;
    Received, ReceivedBytes, Sent, SentBytes, Oversized, Dropped: Int64;
    { The received frames that the program has not taken yet, chained by Next. Each is of one piece. }
    Waiting: PPacket;
    { Unless frames are waiting, fetches up to Limit. }
    procedure Poll(Limit: Integer); inline;
    { Takes all the frames, chained by Next, and returns how many it did not have to drop. }
    function Send(Next: PPacket): Integer;
  end;

{ On the first core. Fills in every element of Queues, or gives -EBUSY, -ENOMEM, or -ERANGE if the device has fewer. }
function OpenRawQueues(var Device: TNetDevice; FrameSize: Integer; out Queues: array of PRawQueue): TResult;

implementation

uses
  Kernel.Base.Cores, Kernel.Mem.Objects, Kernel.Mem.Vm.Access, Kernel.Net.Link.Ethernet;

const
  { A quarter each fills the receive and the transmit ring, and the program can hold the rest. }
  PoolSize = 1024;

procedure TRawQueue.Admit(Next: PPacket);
var
  Frame: PPacket;
  Link: ^PPacket;
begin
  Link := @Waiting;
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
    Inc(Received);
    Inc(ReceivedBytes, Frame^.Length);
    Link^ := Frame;
    Link := @Frame^.Next;
  end;
  Link^ := nil;
end;

procedure TRawQueue.Poll(Limit: Integer);
var
  Arrived: TPacketList;
begin
  if Waiting <> nil then
    Exit;
  Arrived.First := nil;
  Arrived.Count := 0;
  Queue^.Receive(Arrived, Limit);
  if Arrived.First <> nil then
    Admit(Arrived.First);
end;

function TRawQueue.Send(Next: PPacket): Integer;
var
  Leaving: TPacketList;
  Frame: PPacket;
  Bytes: Int64 = 0;
begin
  Leaving.First := nil;
  Leaving.Count := 0;
  while Next <> nil do
  begin
    Frame := Next;
    Next := Frame^.Next;
    if Frame^.Length < SizeOf(TEthernetHeader) then
    begin
      Inc(Dropped);
      FreePacket(Frame);
    end
    else
    begin
      Inc(Bytes, Frame^.Length);
      Leaving.Add(Frame);
    end;
  end;
  Result := Leaving.Count;
  Queue^.Transmit(Leaving);
  Dec(Result, Leaving.Count);
  Inc(Dropped, Leaving.Count);
  while Leaving.First <> nil do
  begin
    Frame := Leaving.Take;
    Dec(Bytes, Frame^.Length);
    FreePacket(Frame);
  end;
  Inc(SentBytes, Bytes);
  Inc(Sent, Result);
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
