{ The virtio device that carries 9P. It has a few buffers of its own, one for each request in flight, and lives on the
  file system's core. A thread that sends a request waits for the reply, while other threads run. }
unit Drivers.NineP.Channel;

{$include kernel.inc}

interface

uses
  Drivers.NineP.Messages, Drivers.Virtio.Device, Drivers.Virtio.Queue, Kernel.Base.Errno, Kernel.Base.Time,
  Kernel.Sched.Loop, Kernel.Sched.Waiting;

const
  MaxInFlight = 16;

type
  PNinePChannel = ^TNinePChannel;

  PExchange = ^TExchange;
  TExchange = record
  private
    FChannel: PNinePChannel;
    FNextIdle: PExchange;
    FBuffer: PByte;
    FSender: TWaitQueue;
    procedure Submit;
  public
    Message: TNinePMessage;
    { Waits for the reply. }
    procedure Send;
    { Gives the buffer back, and says how the exchange went. }
    function Finish: TResult;
    { Both, for a reply that holds nothing of use. }
    function Perform: TResult;
  end;

  TNinePChannel = object(TPoller)
  private
    FDevice: PVirtioDevice;
    FQueue: TVirtQueue;
    FExchanges: array[0..MaxInFlight - 1] of TExchange;
    FFirstIdle: PExchange;
    FWaitingForBuffer: TWaitQueue;
    FBufferSize: SizeInt;
    function Take(Kind: TRequestKind): PExchange;
  public
    { The most bytes that one read or write moves. }
    MaxPayload: SizeInt;
    { The device's features must be negotiated. }
    constructor Init(Device: PVirtioDevice);
    { Once, before any other request. }
    function AgreeOnVersion: Boolean;
    { Begins a request about the file that Fid stands for. Waits while all buffers are in use. }
    function Start(Kind: TRequestKind; Fid: DWord): PExchange;
    function Poll(Now: TInstant): Boolean; virtual;
    function PrepareToSleep(var WakeAt: TInstant): Boolean; virtual;
    procedure Resume; virtual;
  end;

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes, Kernel.Fs.Vfs.Owner, Kernel.Mem.Pages;

const
  { Beside a payload, a buffer has room for the headers of both messages and a name. }
  Overhead = 512;

procedure TExchange.Submit;
var
  Size: SizeInt;
begin
  Size := Message.EndRequest;
  FChannel^.FQueue.Append(PhysicalAddress(FBuffer), Size, DeviceReads);
  FChannel^.FQueue.Append(PhysicalAddress(FBuffer + Size), FChannel^.FBufferSize - Size, DeviceWrites);
  FChannel^.FQueue.Commit(@Self);
  FChannel^.FQueue.Kick;
end;

procedure TExchange.Send;
begin
  Submit;
  FSender.WaitUninterruptibly;
end;

function TExchange.Finish: TResult;
begin
  Result := Message.Answer;
  FNextIdle := FChannel^.FFirstIdle;
  FChannel^.FFirstIdle := @Self;
  FChannel^.FWaitingForBuffer.WakeOne;
end;

function TExchange.Perform: TResult;
begin
  Send;
  Result := Finish;
end;

{ All the buffers together take under a hundredth of the memory, except in the smallest guests. }
function PayloadForMemory: SizeInt;
const
  MaxPages = 32;
begin
  Result := Min(MaxPages, 1 + PageTotal div (128 * MaxInFlight)) * PageSize;
end;

constructor TNinePChannel.Init(Device: PVirtioDevice);
const
  RequestQueue = 0;
var
  Buffers: PByte;
  Index: Integer;
begin
  inherited Init;
  FDevice := Device;
  Device^.OpenQueue(FQueue, RequestQueue, 2 * MaxInFlight, OwnerCore);
  Device^.Watch;
  Device^.Start;
  MaxPayload := PayloadForMemory;
  FBufferSize := MaxPayload + Overhead;
  Buffers := ReserveContiguous(FQueue.Size div 2 * FBufferSize);
  for Index := 0 to FQueue.Size div 2 - 1 do
  begin
    FExchanges[Index].FChannel := @Self;
    FExchanges[Index].FBuffer := Buffers + Index * FBufferSize;
    FExchanges[Index].Finish;
  end;
end;

function TNinePChannel.Take(Kind: TRequestKind): PExchange;
const
  NoTag = $FFFF;
var
  Tag: Word;
begin
  while FFirstIdle = nil do
    FWaitingForBuffer.WaitUninterruptibly;
  Result := FFirstIdle;
  FFirstIdle := Result^.FNextIdle;
  Tag := Result - PExchange(@FExchanges);
  if Kind = VersionRequest then
    Tag := NoTag;
  Result^.Message.BeginRequest(Result^.FBuffer, Kind, Tag);
end;

function TNinePChannel.Start(Kind: TRequestKind; Fid: DWord): PExchange;
begin
  Result := Take(Kind);
  Result^.Message.Put32(Fid);
end;

function TNinePChannel.AgreeOnVersion: Boolean;
const
  Version = '9P2000.L';
  { QEMU warns of anything less. No message is ever larger than a buffer. }
  LeastSizeToAsk = 16384;
var
  Exchange: PExchange;
begin
  Exchange := Take(VersionRequest);
  Exchange^.Message.Put32(FBufferSize + LeastSizeToAsk);
  Exchange^.Message.PutName(Version);
  { This request touches no file, so only a dead device is slow to answer it. }
  Exchange^.Submit;
  FDevice^.Await(FQueue);
  AddPoller(@Self);
  Exchange^.FSender.WaitUninterruptibly;
  Result := (Exchange^.Message.Get32 >= FBufferSize) and (Exchange^.Message.GetName = Version);
  Exchange^.Finish;
end;

{$push}{$warn 5024 off}
function TNinePChannel.Poll(Now: TInstant): Boolean;
var
  Exchange: PExchange;
  Received: DWord;
begin
  Result := FQueue.HasFinished;
  while FQueue.HasFinished do
  begin
    Exchange := FQueue.Take(Received);
    Exchange^.Message.BeginReply(Min(Received, FBufferSize - Exchange^.Message.EndRequest));
    Exchange^.FSender.WakeOne;
  end;
end;

function TNinePChannel.PrepareToSleep(var WakeAt: TInstant): Boolean;
begin
  Result := FQueue.EnableInterrupt;
end;
{$pop}

procedure TNinePChannel.Resume;
begin
  FQueue.SuppressInterrupt;
end;

end.
