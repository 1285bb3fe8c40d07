{ A split virtqueue (Virtio 1.2, 2.7): the rings through which a driver passes buffers to a device.

  One core uses a queue at a time. It appends the buffers of a request, commits it, and kicks once
  for a whole batch. A kick is an exit to the hypervisor and an interrupt costs more, so each side
  tells the other when it needs none: by an index where the device knows that feature, else by a flag.

  x86 keeps stores in order, and loads too. The one reordering left is a load that overtakes an
  earlier store, and both barriers below are against that. }
unit Drivers.Virtio.Queue;

{$include kernel.inc}
{$packenum 1}
{$packset 2}

interface

const
  MaxQueueSize = 32768;

type
  TBufferAccess = (DeviceReads, DeviceWrites);

  TDescriptorFlag = (HasNext, Writable);
  TDescriptorFlags = set of TDescriptorFlag;
  PDescriptor = ^TDescriptor;
  TDescriptor = packed record
    Address: QWord;
    Size: DWord;
    Flags: TDescriptorFlags;
    Next: Word;
  end;

  TRingFlags = set of (Quiet);
  { Each ring ends in one more word: the index in the other ring at which its writer wants a signal. }
  TAvailableRing = packed record
    Flags: TRingFlags;
    Index: Word;
    Heads: array[0..MaxQueueSize] of Word;
  end;
  TUsedElement = packed record
    Head, Written: DWord;
  end;
  TUsedRing = packed record
    Flags: TRingFlags;
    Index: Word;
    Elements: array[0..MaxQueueSize] of TUsedElement;
  end;

  { The register that takes the queue's number as a kick. }
  TDoorbell = record
    Address: Pointer;
    Width: (Bits16, Bits32);
    Value: Word;
  end;

  PVirtQueue = ^TVirtQueue;
  TVirtQueue = record
  strict private
    FDescriptors: PDescriptor;
    FAvailable: ^TAvailableRing;
    FUsed: ^TUsedRing;
    FTokens: PPointer;
    { Null unless the event index is in use. }
    FInterruptAt, FKickAt: PWord;
    FSize, FRoom: Integer;
    { Turns an index, which only grows, into a place in a ring. }
    FMask: SizeInt;
    { Free descriptors are chained by Next, so those of the open request, FFirst to FLast, are too. }
    FFree, FFirst, FLast: Word;
    FCommitted, FPublished, FTaken: Word;
    { At the last call of IsStuck. }
    FPublishedThen, FFinishedThen: Word;
    procedure Publish;
  public
    Doorbell: TDoorbell;
    class function BytesFor(Size: Integer): SizeInt; static;
    { Memory is zeroed and contiguous, and Size a power of two. Interrupts start suppressed. }
    procedure Init(Memory: Pointer; Size: Integer; UseEventIndex: Boolean);
    { Adds a buffer to the open request, those that the device reads first. There must be Room. }
    procedure Append(Physical: QWord; Bytes: DWord; Access: TBufferAccess); inline;
    { Ends the open request. Take gives Token, which is not nil, back when the device is done. }
    procedure Commit(Token: Pointer); inline;
    { Append and Commit in one, and quicker. }
    procedure Add(Physical: QWord; Bytes: DWord; Access: TBufferAccess; Token: Pointer); inline;
    { Shows the device what was committed, and rings its doorbell unless it is looking anyway. }
    procedure Kick; inline;
    function HasFinished: Boolean; inline;
    function FinishedCount: Integer; inline;
    { The token of the next finished request, which must exist, and how many bytes the device wrote. }
    function TakeFinished(out Written: DWord): Pointer; inline;
    { The same, or nil if none has finished. }
    function Take(out Written: DWord): Pointer;
    { Before sleeping. False if a request has finished, for which no interrupt may come. }
    function EnableInterrupt: Boolean;
    procedure SuppressInterrupt;
    function WantsInterrupt: Boolean;
    { Whether the device had work at the last call, and has finished none since. }
    function IsStuck: Boolean;
    property Size: Integer read FSize;
    { How many more buffers fit. }
    property Room: Integer read FRoom;
    property Descriptors: PDescriptor read FDescriptors;
    function AvailableRing: Pointer;
    function UsedRing: Pointer;
  end;

implementation

uses
  Drivers.Registers, Kernel.Arch.Cpu;

const
  CacheLine = 64;

{ What the device writes shares no cache line with what the driver writes. }
function UsedOffset(Size: Integer): SizeInt;
begin
  Result := Align(Size * SizeOf(TDescriptor) + (Size + 3) * SizeOf(Word), CacheLine);
end;

function TokenOffset(Size: Integer): SizeInt;
begin
  Result := UsedOffset(Size) + Align(Size * SizeOf(TUsedElement) + 3 * SizeOf(Word), CacheLine);
end;

class function TVirtQueue.BytesFor(Size: Integer): SizeInt;
begin
  Result := TokenOffset(Size) + Size * SizeOf(Pointer);
end;

procedure TVirtQueue.Init(Memory: Pointer; Size: Integer; UseEventIndex: Boolean);
var
  Index: Integer;
begin
  Self := Default(TVirtQueue);
  FSize := Size;
  FRoom := Size;
  FMask := Size - 1;
  FDescriptors := Memory;
  FAvailable := Memory + Size * SizeOf(TDescriptor);
  FUsed := Memory + UsedOffset(Size);
  FTokens := Memory + TokenOffset(Size);
  if UseEventIndex then
  begin
    FInterruptAt := @FAvailable^.Heads[Size];
    FKickAt := Pointer(@FUsed^.Elements[Size]);
  end;
  for Index := 1 to Size - 1 do
    FDescriptors[Index - 1].Next := Index;
  SuppressInterrupt;
end;

function TVirtQueue.AvailableRing: Pointer;
begin
  Result := FAvailable;
end;

function TVirtQueue.UsedRing: Pointer;
begin
  Result := FUsed;
end;

procedure TVirtQueue.Append(Physical: QWord; Bytes: DWord; Access: TBufferAccess);
var
  Descriptor: PDescriptor;
begin
  Assert(FRoom > 0);
  Descriptor := @FDescriptors[FFree];
  Descriptor^.Address := Physical;
  Descriptor^.Size := Bytes;
  if Access = DeviceWrites then
    Descriptor^.Flags := [HasNext, Writable]
  else
    Descriptor^.Flags := [HasNext];
  FLast := FFree;
  FFree := Descriptor^.Next;
  Dec(FRoom);
end;

procedure TVirtQueue.Commit(Token: Pointer);
begin
  Exclude(FDescriptors[FLast].Flags, HasNext);
  FTokens[FFirst] := Token;
  FAvailable^.Heads[FCommitted and FMask] := FFirst;
  FCommitted := Word(FCommitted + 1);
  FFirst := FFree;
end;

procedure TVirtQueue.Add(Physical: QWord; Bytes: DWord; Access: TBufferAccess; Token: Pointer);
var
  Descriptor: PDescriptor;
  First: SizeInt;
begin
  Assert(FRoom > 0);
  Descriptor := @FDescriptors[FFree];
  Descriptor^.Address := Physical;
  Descriptor^.Size := Bytes;
  if Access = DeviceWrites then
    Descriptor^.Flags := [Writable]
  else
    Descriptor^.Flags := [];
  First := FFirst;
  FFree := Descriptor^.Next;
  FFirst := FFree;
  Dec(FRoom);
  FTokens[First] := Token;
  FAvailable^.Heads[FCommitted and FMask] := First;
  FCommitted := Word(FCommitted + 1);
end;

procedure TVirtQueue.Publish;
var
  Wanted: Boolean;
begin
  FAvailable^.Index := FCommitted;
  { Else the load of the device's wish could overtake the store of the index: we would see a device
    that is still looking, it would see an empty ring and stop, and the batch would lie there. }
  FullBarrier;
  if FKickAt <> nil then
    Wanted := Word(FKickAt^ - FPublished) < Word(FCommitted - FPublished)
  else
    Wanted := not (Quiet in FUsed^.Flags);
  FPublished := FCommitted;
  if Wanted then
    case Doorbell.Width of
      Bits16: WriteRegister16(Doorbell.Address, Doorbell.Value);
      Bits32: WriteRegister32(Doorbell.Address, Doorbell.Value);
    end;
end;

procedure TVirtQueue.Kick;
begin
  if FPublished <> FCommitted then
    Publish;
end;

function TVirtQueue.HasFinished: Boolean;
begin
  Result := FUsed^.Index <> FTaken;
end;

function TVirtQueue.FinishedCount: Integer;
begin
  Result := Word(FUsed^.Index - FTaken);
end;

function TVirtQueue.TakeFinished(out Written: DWord): Pointer;
var
  Element: ^TUsedElement;
  Head: DWord;
  Descriptor: PDescriptor;
begin
  Assert(HasFinished);
  Element := @FUsed^.Elements[FTaken and FMask];
  FTaken := Word(FTaken + 1);
  Head := Element^.Head;
  Written := Element^.Written;
  Descriptor := @FDescriptors[Head];
  Inc(FRoom);
  while HasNext in Descriptor^.Flags do
  begin
    Descriptor := @FDescriptors[Descriptor^.Next];
    Inc(FRoom);
  end;
  Assert(FFirst = FFree, 'a request is open');
  Descriptor^.Next := FFree;
  FFree := Head;
  FFirst := Head;
  Result := FTokens[Head];
end;

function TVirtQueue.Take(out Written: DWord): Pointer;
begin
  Result := nil;
  if HasFinished then
    Result := TakeFinished(Written);
end;

function TVirtQueue.EnableInterrupt: Boolean;
begin
  if FInterruptAt <> nil then
    FInterruptAt^ := FTaken
  else
    FAvailable^.Flags := [];
  { Else the load of the used index could overtake the store of our wish: we would see an empty ring
    and sleep, while the device finishes a request and still sees that we want no interrupt. }
  FullBarrier;
  Result := not HasFinished;
end;

procedure TVirtQueue.SuppressInterrupt;
begin
  { The device passes an index that lies behind it only once in 65,536 requests. }
  if FInterruptAt <> nil then
    FInterruptAt^ := Word(FTaken - 1)
  else
    FAvailable^.Flags := [Quiet];
end;

function TVirtQueue.WantsInterrupt: Boolean;
begin
  if FInterruptAt <> nil then
    Result := FInterruptAt^ = FTaken
  else
    Result := not (Quiet in FAvailable^.Flags);
end;

function TVirtQueue.IsStuck: Boolean;
begin
  Result := (FFinishedThen <> FPublishedThen) and (FUsed^.Index = FFinishedThen);
  FPublishedThen := FPublished;
  FFinishedThen := FUsed^.Index;
end;

end.
