{ What a network NIC is to a program that handles its frames itself: queues that are only ever polled, and pools
  of buffers that the NIC reads and writes in place. A driver implements the queues and installs itself. }
unit Kernel.Net.Link.Raw;

{$include kernel.inc}

interface

uses
  Kernel.Base.Cores, Kernel.Net.Addresses;

const
  { The room before a new frame: a part for the program's own headers, and before that one for the NIC's. }
  ProgramHeadroom = 112;
  NicHeadroom = 16;
  ShortestFrame = 14;
  { In place of a pool's core. }
  Untaken = -1;

type
  PFramePool = ^TFramePool;

  { Stands at the start of its buffer. }
  PRawFrame = ^TRawFrame;
  TRawFrame = record
    Data: PByte;
    Length: SizeInt;
    { How far Data and its end may move. }
    Floor, Ceiling: PByte;
    Pool: PFramePool;
    NextFree: PRawFrame;
    HeldByProgram: Boolean;
    procedure Recycle; inline;
  end;

  { One contiguous block of the direct map, so its 2 MiB pages take few TLB entries. Only its core uses it. }
  TFramePool = record
    FirstFree: PRawFrame;
    Core: Integer;
    { False if there is no memory. }
    function Init(Count, FrameSize: Integer): Boolean;
    { An empty frame, or nil. The one freed last comes first, while it is still in the cache. }
    function Take: PRawFrame; inline;
  end;

  PRawQueue = ^TRawQueue;
  TRawQueue = object
    Pool: TFramePool;
    Received, ReceivedBytes, Sent, SentBytes, Oversized, Dropped: Int64;
    constructor Init;
    { Also refills the ring, and recycles the frames that have been sent. }
    function Receive(Frames: PPointer; Limit: Integer): Integer; virtual; abstract;
    { Takes all the frames, and returns how many it did not have to drop. }
    function Send(Frames: PPointer; Count: Integer): Integer; virtual; abstract;
    { Recycles the frames that have been sent, and returns how many more fit. }
    function Room: Integer; virtual; abstract;
  end;

  TRawOutcome = (NicOpened, NoSuchNic, NicInUse, TooFewQueues, NoMemoryForNic);

  TRawNic = record
    { The request. }
    Index, QueueCount, FrameSize: Integer;
    { The answer. With TooFewQueues, QueueCount is what the NIC has. }
    Outcome: TRawOutcome;
    Mac: TMacAddress;
    Queues: array[0..MaxCores - 1] of PRawQueue;
  end;

var
  RawNicCount: Integer;
  { To be called on core 0, with a TRawNic. }
  OpenRawNic: procedure(Nic: Pointer);

implementation

uses
  Kernel.Base.Sizes, Kernel.Mem.Pages;

procedure TRawFrame.Recycle;
begin
  NextFree := Pool^.FirstFree;
  Pool^.FirstFree := @Self;
end;

function TFramePool.Init(Count, FrameSize: Integer): Boolean;
var
  Stride, Index: SizeInt;
  Buffers: PByte;
  Frame: PRawFrame;
begin
  { An odd number of cache lines, so that the frames' headers spread over all of the cache's sets. }
  Stride := RoundUp(CacheLineSize + NicHeadroom + ProgramHeadroom + FrameSize, CacheLineSize) or CacheLineSize;
  Buffers := AllocateContiguous(PagesFor(Count * Stride));
  if Buffers = nil then
    Exit(False);
  for Index := Count - 1 downto 0 do
  begin
    Frame := PRawFrame(Buffers + Index * Stride);
    Frame^.Floor := PByte(Frame) + CacheLineSize + NicHeadroom;
    Frame^.Ceiling := Frame^.Floor + ProgramHeadroom + FrameSize;
    Frame^.Pool := @Self;
    Frame^.Recycle;
  end;
  Result := True;
end;

function TFramePool.Take: PRawFrame;
begin
  Result := FirstFree;
  if Result <> nil then
  begin
    FirstFree := Result^.NextFree;
    Result^.Data := Result^.Floor + ProgramHeadroom;
    Result^.Length := 0;
  end;
end;

constructor TRawQueue.Init;
begin
  Pool.Core := Untaken;
end;

end.
