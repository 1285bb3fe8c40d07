{ The large pieces of a core's heap: slabs, and blocks too big for a slab. A span takes a slot whose size is a
  power of two, but only the pages it needs. So it can grow in place, and its pages may lie anywhere in RAM:
  whatever is freed merges with all other free memory. }
unit Kernel.Mem.Heap.Spans;

{$include kernel.inc}

interface

uses
  Kernel.Base.Sizes, Kernel.Mem.Slabs;

const
  SmallestSlot = 64 * KiB;
  { Each size of slot has this much of the core's range. }
  LargestSlot = 16 * GiB;

type
  TOrder = 0..18;

  { How much of the kernel's reserve small requests may take: some after a refusal, since handling EOutOfMemory
    needs memory too, and all for raising it. }
  TAllowance = (None, Some, All);

  PSpan = ^TSpan;
  TSpan = record
    { A BlockSize of 0 marks one large block. }
    Slab: TSlab;
    Committed: SizeInt;
    { SealOf the span. It tells this record from the bytes of a large block. }
    Seal: PtrUInt;
    { A block starts X bytes after the first one just if X * Reciprocal mod 2^32 < Bound. Reciprocal is a little
      over 2^32 / BlockSize, so multiples of BlockSize give small products that grow with X, and all else large ones. }
    Reciprocal: DWord;
    Bound: Word;
    Order: TOrder;
    function SlotSize: SizeInt; inline;
  end;

  TSpans = record
  strict private
    FCursors: array[TOrder] of PtrUInt;
    FKept: array[TOrder] of PSpan;
    FKeptBytes: SizeInt;
    function MayTake(Bytes: SizeInt): Boolean;
    function Make(Order: TOrder; Bytes: SizeInt): PSpan;
    function Take(Order: TOrder; Bytes: SizeInt): PSpan;
  public
    RangeStart: PtrUInt;
    { It falls back to None when memory is no longer short. }
    Allowance: TAllowance;
    { Bytes of it are committed. Nil if memory has run out. }
    function Acquire(Bytes: SizeInt): PSpan;
    { Commits the first Bytes of the slot. }
    function Grow(Span: PSpan; Bytes: SizeInt): Boolean;
    procedure Release(Span: PSpan);
    { Unmaps the spans that were kept for reuse. }
    procedure Trim;
  end;

{$if SizeOf(TSpan) > SlabHeaderSize} {$error A span's record overlaps its first block} {$endif}

function SpanOf(Block: Pointer): PSpan; inline;
{ A value that a program has no reason to store at this place. }
function SealOf(Place: Pointer): PtrUInt; inline;

implementation

uses
  Kernel.Arch.Paging, Kernel.Base.Cores, Kernel.Mem.PageLists, Kernel.Mem.Pages, Kernel.Mem.Pressure,
  Kernel.Mem.Slots, Kernel.Mem.Vm.Quotas, Kernel.Mem.Vm.Spaces;

function SpanOf(Block: Pointer): PSpan;
begin
  Result := PSpan(PtrUInt(Block) and not PtrUInt(SmallestSlot - 1));
end;

function SealOf(Place: Pointer): PtrUInt;
begin
  Result := PtrUInt(Place) xor PtrUInt($FFFFFFFFA15E12F9);
end;

function TSpan.SlotSize: SizeInt;
begin
  Result := SizeInt(SmallestSlot) shl Order;
end;

function TSpans.MayTake(Bytes: SizeInt): Boolean;
var
  Pages: SizeInt;
begin
  Pages := PagesFor(Bytes);
  Inc(Pages, Pages div EntriesPerTable + 2);
  if not MemoryIsShort then
    Allowance := None;
  if Bytes > RoundUp(SlabHeaderSize + LargestSmallBlock, PageSize) then
    Result := MayClaim(ForLargeBlock, Pages)
  else if (Allowance = None) or (Bytes > PageSize) then
    Result := MayClaim(ForProgram, Pages)
  else
    Result := (Allowance = All) or MayClaim(ForRecovery, Pages);
end;

{ All or nothing. }
function Commit(Start, Finish: PtrUInt): Boolean;
var
  Address: PtrUInt;
  Freed: TPageList;
begin
  Address := Start;
  while (Address < Finish) and LoadedSpace^.CommitPage(Address) do
    Inc(Address, PageSize);
  Result := Address >= Finish;
  if not Result then
  begin
    Freed := Default(TPageList);
    LoadedSpace^.Decommit(Start, Finish, Freed);
    LoadedSpace^.FinishChange(Freed);
  end;
end;

function TSpans.Make(Order: TOrder; Bytes: SizeInt): PSpan;
var
  Slot: PtrUInt;
begin
  if not MayTake(Bytes) then
    Exit(nil);
  Slot := FindFreeSlot(RangeStart + PtrUInt(Order) * LargestSlot, LargestSlot, PtrUInt(SmallestSlot) shl Order, 0,
    FCursors[Order]);
  if (Slot = 0) or not Commit(Slot, Slot + RoundUp(Bytes, PageSize)) then
    Exit(nil);
  Result := PSpan(Slot);
  Result^.Seal := SealOf(Result);
  Result^.Order := Order;
  Result^.Committed := RoundUp(Bytes, PageSize);
end;

function TSpans.Take(Order: TOrder; Bytes: SizeInt): PSpan;
begin
  Result := FKept[Order];
  if (Result = nil) or (Result^.Committed > 2 * Bytes + SmallestSlot) then
    Exit(Make(Order, Bytes));
  Dec(FKeptBytes, Result^.Committed);
  FKept[Order] := PSpan(Result^.Slab.Next);
  if not Grow(Result, Bytes) then
  begin
    Release(Result);
    Result := nil;
  end;
end;

function TSpans.Acquire(Bytes: SizeInt): PSpan;
const
  { A block that outgrows its slot is copied, and nothing else runs meanwhile. So one of over 4 MiB gets 128 MiB to
    grow in, as long as there are such slots. }
  CopiedOrder = 6;
  RoomyOrder = 11;
var
  Order: TOrder = 0;
begin
  if Bytes > SmallestSlot then
    Order := BsrQWord(SizeUInt(Bytes - 1) div SmallestSlot) + 1;
  Result := nil;
  if (Order > CopiedOrder) and (Order < RoomyOrder) then
    Result := Take(RoomyOrder, Bytes);
  if Result = nil then
    Result := Take(Order, Bytes);
end;

function TSpans.Grow(Span: PSpan; Bytes: SizeInt): Boolean;
begin
  if Bytes <= Span^.Committed then
    Exit(True);
  Bytes := RoundUp(Bytes, PageSize);
  Result := MayTake(Bytes - Span^.Committed) and Commit(PtrUInt(Span) + PtrUInt(Span^.Committed),
    PtrUInt(Span) + PtrUInt(Bytes));
  if Result then
    Span^.Committed := Bytes;
end;

procedure TSpans.Release(Span: PSpan);
const
  MostKept = 32 * MiB;
begin
  Span^.Slab.Next := PSlab(FKept[Span^.Order]);
  FKept[Span^.Order] := Span;
  Inc(FKeptBytes, Span^.Committed);
  { Mapping is slow and unmapping disturbs every core, so up to a sixteenth of RAM is kept for reuse. }
  if (FKeptBytes > MostKept) or (FKeptBytes > PageTotal * PageSize div (16 * CoreTotal)) or MemoryIsShort
    or not LoadedSpace^.MayGrow(CacheDemand) then
    Trim;
end;

procedure TSpans.Trim;
var
  Order: TOrder;
  Span: PSpan;
  Freed: TPageList;
begin
  if FKeptBytes = 0 then
    Exit;
  Freed := Default(TPageList);
  for Order := Low(TOrder) to High(TOrder) do
    while FKept[Order] <> nil do
    begin
      Span := FKept[Order];
      FKept[Order] := PSpan(Span^.Slab.Next);
      LoadedSpace^.Decommit(PtrUInt(Span), PtrUInt(Span) + PtrUInt(Span^.Committed), Freed);
    end;
  FKeptBytes := 0;
  LoadedSpace^.FinishChange(Freed);
end;

end.
