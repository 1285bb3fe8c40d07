{ Virtual addresses for heap blocks and stacks. There are so many that a range is simply cut into equal slots,
  and the page tables are the only record of which are taken. }
unit Kernel.Mem.Ranges;

{$include kernel.inc}

interface

uses
  Kernel.Mem.PageLists;

procedure SetUpRanges;
{ A slot is free if its page at MarkOffset is not mapped. The search goes on from where the last one ended, so it
  is short, and a freed address stays unmapped for long. Returns 0 if all are taken. }
function FindFreeSlot(Start, Size, SlotSize, MarkOffset: PtrUInt; var Cursor: PtrUInt): PtrUInt;
{ When it returns, no core uses a translation that has changed. }
procedure ShootDownTlbs;
{ Frees pages that were unmapped, once no core can reach them through a translation that it remembers. }
procedure FreeUnmapped(var Pages: TPageList);
{ A core is not woken just to forget translations. It calls this when it wakes. }
procedure FlushStaleTlb;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Paging, Kernel.Base.Cores, Kernel.Mem.Pages, Kernel.Smp.Ipi;

var
  Stale: specialize TCoreLocal<LongInt>;

procedure SetUpRanges;
begin
  Stale.Reserve;
end;

function FindFreeSlot(Start, Size, SlotSize, MarkOffset: PtrUInt; var Cursor: PtrUInt): PtrUInt;
var
  Tried: PtrUInt;
begin
  for Tried := 1 to Size div SlotSize do
  begin
    Result := Start + Cursor;
    Cursor := (Cursor + SlotSize) mod Size;
    if not IsMapped(Result + MarkOffset) then
      Exit;
  end;
  Result := 0;
end;

procedure FlushStaleTlb;
begin
  if (Stale.Here^ <> 0) and (InterlockedExchange(Stale.Here^, 0) <> 0) then
    LoadRoot(CurrentRoot);
end;

procedure FlushNow(Unused: Pointer);
begin
  FlushStaleTlb;
end;

procedure ShootDownTlbs;
var
  Awake: TCoreMask = 0;
  Core: Integer;
begin
  for Core := 0 to CoreTotal - 1 do
    Stale.OnCore(Core)^ := 1;
  { Keeps the loads of Sleeping from passing those stores. A core that wakes does the same the other way round,
    so either it sees its mark or we see it awake. }
  FullBarrier;
  for Core := 0 to CoreTotal - 1 do
    if (Core <> CoreIndex) and (CoreRecords[Core]^.Sleeping = 0) then
      Awake := Awake or TCoreMask(1) shl Core;
  CallByIpi(Awake, @FlushNow, nil);
  FlushStaleTlb;
end;

procedure FreeUnmapped(var Pages: TPageList);
begin
  ShootDownTlbs;
  FreePages(Pages);
end;

end.
