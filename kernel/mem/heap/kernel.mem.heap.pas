{ The program's heap: one for each core, in a range of addresses of its own that starts with the heap's records.
  A block's address tells which core it belongs to. Nothing here takes a lock or yields. }
unit Kernel.Mem.Heap;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Layout, Kernel.Mem.Heap.Spans, Kernel.Mem.Slabs;

type
  { How a block starts while it is free, or on its way home. }
  PFreeBlock = ^TFreeBlock;
  TFreeBlock = record
    Next: PFreeBlock;
    Seal: PtrUInt;
  end;

procedure SetUpHeaps;
function PrepareHeap(Core: Integer): Boolean;

{ Nil if memory has run out. }
function AllocateBlock(Size: SizeUInt): Pointer;
{ For a small block that the run-time library cannot do without. }
function AllocateFromReserve(Size: SizeUInt): Pointer;
{ The next three routines take only a block that has passed this test. It faults if the address is in a heap's range
  but not mapped, and is inline so that the fault is the caller's: in the run-time library that is an exception. }
function IsBlockInUse(Block: Pointer): Boolean; inline;
{ Comes before FreeBlock, and is inline for the same reason: the program may have made the block read-only. }
procedure MarkBlockFree(Block: Pointer); inline;
{ On any core. Returns the block's size, or 0 if it can tell that this is no block in use. }
function FreeBlock(Block: Pointer): SizeUInt;
{ At least what was asked for. }
function SizeOfBlock(Block: Pointer): SizeUInt;
{ False if the block has to move. }
function ResizeBlock(Block: Pointer; Size: SizeUInt): Boolean;

{ Takes back the blocks that other cores have freed, and says whether there were any. }
function CollectReturnedBlocks: Boolean;
function HasReturnedBlocks(Core: Integer): Boolean;
{ Gives back the pages that this core's heap keeps for reuse. }
procedure TrimHeap;
function HeapBytesOn(Core: Integer): SizeInt;

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Cpu, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Mem.Stacks,
  Kernel.Mem.Vm.Spaces, Kernel.Smp.Mailboxes, Kernel.Smp.Messages;

type
  PHeap = ^THeap;
  THeap = record
    BytesInUse: SizeInt;
    Slabs: TSlabLists;
    Spans: TSpans;
  end;

  TReturns = record
    Blocks: TMailbox;
    Collecting: Boolean;
  end;

var
  Returns: specialize TCoreLocal<TReturns>;

function HeapOf(Core: SizeUInt): PHeap; inline;
begin
  Result := PHeap(HeapsStart + Core * HeapRangeSize);
end;

function HomeOf(Block: Pointer): SizeUInt; inline;
begin
  Result := (PtrUInt(Block) xor HeapsStart) div HeapRangeSize;
end;

{ An isolated handler works on a copy of the heaps. Its blocks must not travel to the real ones, or come from them. }
function IsCopy: Boolean;
begin
  Result := LoadedSpace <> @MainSpace;
end;

procedure SetUpHeaps;
begin
  Returns.Reserve;
end;

function PrepareHeap(Core: Integer): Boolean;
begin
  Result := MainSpace.CommitPage(PtrUInt(HeapOf(Core)), True);
  if Result then
    HeapOf(Core)^.Spans.RangeStart := PtrUInt(HeapOf(Core));
end;

{ The slab has no free block yet. }
procedure CutBlocks(var Span: TSpan; Limit: SizeInt);
var
  Block: PFreeBlock;
begin
  Span.Slab.Cut(Limit);
  Span.Reciprocal := (Int64(1) shl 32) div Span.Slab.BlockSize + 1;
  Span.Bound := DWord(Int64(Span.Slab.CutUpTo - SlabHeaderSize) * Span.Reciprocal);
  Block := Span.Slab.FreeBlocks;
  while Block <> nil do
  begin
    Block^.Seal := SealOf(Block);
    Block := Block^.Next;
  end;
end;

{ A slab gets its pages one at a time, so a size that is seldom used costs little. }
function FindSlab(var Heap: THeap; SizeClass: TSizeClass): PSlab;
var
  Needed: SizeInt;
begin
  repeat
    Result := Heap.Slabs.First[SizeClass];
    if Result = nil then
    begin
      Result := PSlab(Heap.Spans.Acquire(SlabHeaderSize + BlockSizeOf(SizeClass)));
      if Result = nil then
        Exit;
      Result^.Start(SizeClass);
      PSpan(Result)^.Bound := 0;
      Heap.Slabs.Add(Result);
    end;
    if Result^.FreeBlocks <> nil then
      Exit;
    Needed := Result^.CutUpTo + Result^.BlockSize;
    if Needed > SmallestSlot then
      Heap.Slabs.Remove(Result)
    else if Heap.Spans.Grow(PSpan(Result), Needed) then
      CutBlocks(PSpan(Result)^, RoundUp(Needed, PageSize))
    else
      Exit(nil);
  until False;
end;

function TryAllocate(var Heap: THeap; Size: SizeUInt): Pointer;
var
  Slab: PSlab;
begin
  if Size <= LargestSmallBlock then
  begin
    Slab := FindSlab(Heap, SizeClassOf(Size));
    if Slab = nil then
      Exit(nil);
    Result := Slab^.Take;
  end
  else
  begin
    Slab := PSlab(Heap.Spans.Acquire(SlabHeaderSize + Size));
    if Slab = nil then
      Exit(nil);
    Slab^.FreeBlocks := nil;
    Slab^.BlockSize := 0;
    Slab^.BlocksInUse := 1;
    PSpan(Slab)^.Reciprocal := 1;
    PSpan(Slab)^.Bound := 1;
    Result := Pointer(Slab) + SlabHeaderSize;
  end;
  PFreeBlock(Result)^.Seal := 0;
  Inc(Heap.BytesInUse, SizeOfBlock(Result));
end;

{ Blocks that are on their way home will be free in a moment, unless their core's thread does not yield. }
procedure AwaitOtherCores;
var
  GiveUpAt: TInstant;
  Core: Integer;
begin
  GiveUpAt := MonotonicNow + 500 * Millisecond;
  for Core := 0 to CoreTotal - 1 do
    while (Core <> CoreIndex) and (HasReturnedBlocks(Core) or Returns.OnCore(Core)^.Collecting)
      and (MonotonicNow < GiveUpAt) do
      Pause;
end;

function AllocateSlowly(var Heap: THeap; Size: SizeUInt): Pointer;
begin
  if Size > LargestSlot - SlabHeaderSize then
    Exit(nil);
  CollectReturnedBlocks;
  Result := TryAllocate(Heap, Size);
  if Result <> nil then
    Exit;
  TrimHeap;
  TrimStacks;
  AwaitOtherCores;
  Result := TryAllocate(Heap, Size);
  if Result = nil then
    Heap.Spans.Allowance := Some;
end;

function AllocateFromReserve(Size: SizeUInt): Pointer;
begin
  HeapOf(CoreIndex)^.Spans.Allowance := All;
  Result := TryAllocate(HeapOf(CoreIndex)^, Size);
  HeapOf(CoreIndex)^.Spans.Allowance := Some;
end;

function AllocateBlock(Size: SizeUInt): Pointer;
var
  Heap: PHeap;
  Slab: PSlab;
begin
  Heap := HeapOf(CoreIndex);
  if Size = 0 then
    Size := 1;
  if Size <= LargestSmallBlock then
  begin
    Slab := Heap^.Slabs.First[SizeClassOf(Size)];
    if (Slab <> nil) and (Slab^.FreeBlocks <> nil) then
    begin
      Inc(Heap^.BytesInUse, Slab^.BlockSize);
      Result := Slab^.Take;
      PFreeBlock(Result)^.Seal := 0;
      Exit;
    end;
  end;
  Result := AllocateSlowly(Heap^, Size);
end;

{$if HeapsEnd <> 2 * HeapsStart} {$error IsBlockInUse finds the heaps by one shift} {$endif}
function IsBlockInUse(Block: Pointer): Boolean;
var
  Span: PSpan;
begin
  Span := SpanOf(Block);
  Result := (PtrUInt(Block) div HeapsStart = 1) and (Span^.Seal = SealOf(Span))
    and (DWord(Word(PtrUInt(Block) - SlabHeaderSize) * Span^.Reciprocal) < Span^.Bound)
    and (PFreeBlock(Block)^.Seal <> SealOf(Block));
end;

procedure MarkBlockFree(Block: Pointer);
begin
  PFreeBlock(Block)^.Seal := SealOf(Block);
end;

function SizeOfBlock(Block: Pointer): SizeUInt;
begin
  Result := SpanOf(Block)^.Slab.BlockSize;
  if Result = 0 then
    Result := SpanOf(Block)^.Committed - SlabHeaderSize;
end;

function FreeLargeBlock(var Heap: THeap; Span: PSpan): SizeUInt;
begin
  Result := Span^.Committed - SlabHeaderSize;
  Dec(Heap.BytesInUse, Result);
  Span^.Slab.BlocksInUse := 0;
  Heap.Spans.Release(Span);
end;

function SendHome(Block: Pointer): SizeUInt;
begin
  Result := SizeOfBlock(Block);
  if not IsCopy and Returns.OnCore(HomeOf(Block))^.Blocks.Push(Block) then
    WakeCore(HomeOf(Block));
end;

function FreeBlock(Block: Pointer): SizeUInt;
var
  Heap: PHeap;
  Slab: PSlab;
begin
  Heap := HeapOf(CoreIndex);
  { Not HeapOf(HomeOf(Block)): Free Pascal 3.2.2 miscompiles a shift right and back by 32 bits or more. }
  if RoundDown(PtrUInt(Block), HeapRangeSize) <> PtrUInt(Heap) then
    Exit(SendHome(Block));
  Slab := @SpanOf(Block)^.Slab;
  { A program that writes to a freed block may have broken its seal. }
  if (Slab^.BlocksInUse = 0) or (Slab^.FreeBlocks = Block) then
    Exit(0);
  Result := Slab^.BlockSize;
  if Result = 0 then
    Exit(FreeLargeBlock(Heap^, PSpan(Slab)));
  Dec(Heap^.BytesInUse, Result);
  Slab^.Give(Block);
  if (not Slab^.Listed or ((Slab^.BlocksInUse = 0) and (Slab^.Next <> Slab^.Previous)))
    and Heap^.Slabs.Settle(Slab) then
    Heap^.Spans.Release(PSpan(Slab));
end;

function ResizeBlock(Block: Pointer; Size: SizeUInt): Boolean;
var
  Span: PSpan;
  Present: SizeUInt;
begin
  Span := SpanOf(Block);
  Present := SizeOfBlock(Block);
  if Size <= Present then
    Exit((Size >= Present div 4) or (Present <= 64));
  Result := (Span^.Slab.BlockSize = 0) and (HomeOf(Block) = SizeUInt(CoreIndex))
    and (Size <= SizeUInt(Span^.SlotSize - SlabHeaderSize))
    and HeapOf(CoreIndex)^.Spans.Grow(Span, SlabHeaderSize + Size);
  if Result then
    Inc(HeapOf(CoreIndex)^.BytesInUse, SizeOfBlock(Block) - Present);
end;

function CollectReturnedBlocks: Boolean;
var
  Own: ^TReturns;
  Block, Next: PMessage;
begin
  Own := Returns.Here;
  Result := not (Own^.Blocks.IsEmpty or IsCopy);
  if not Result then
    Exit;
  Own^.Collecting := True;
  Block := Own^.Blocks.TakeAll;
  while Block <> nil do
  begin
    Next := Block^.Next;
    FreeBlock(Block);
    Block := Next;
  end;
  Own^.Collecting := False;
end;

function HasReturnedBlocks(Core: Integer): Boolean;
begin
  Result := not Returns.OnCore(Core)^.Blocks.IsEmpty;
end;

procedure TrimHeap;
var
  Heap: PHeap;
  Slab: PSlab;
begin
  Heap := HeapOf(CoreIndex);
  repeat
    Slab := Heap^.Slabs.TakeEmpty;
    if Slab <> nil then
      Heap^.Spans.Release(PSpan(Slab));
  until Slab = nil;
  Heap^.Spans.Trim;
end;

function HeapBytesOn(Core: Integer): SizeInt;
begin
  Result := HeapOf(Core)^.BytesInUse;
end;

end.
