{ Pages by their offset in a file. The tree is a page table that no processor ever loads, so any core can look into it
  and add to it without a lock. }
unit Kernel.Fs.Vfs.PageTrees;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Paging, Kernel.Base.Sizes;

const
  PageTreeReach = 64 * TiB;
  { Marks an entry whose page differs from the file. }
  EntryDirty = 1 shl 6;

type
  { All zeroes is empty. }
  TPageTree = record
  strict private
    FRoot: TEntry;
  public
    { The entry of the first page from the one at Offset on, to which Offset moves. Nil if none lies before Finish. }
    function Next(var Offset: Int64; Finish: Int64): PEntry;
    function At(Offset: Int64): PEntry;
    { The page starts as a copy of Contents, or as zeroes for nil, unless it is there already. Nil if memory is short. }
    function Add(Offset: Int64; Contents: Pointer): PEntry;
    { Nobody else may use the tree meanwhile. }
    procedure Clear;
  end;

implementation

uses
  Kernel.Arch.Layout, Kernel.Mem.PageLists, Kernel.Mem.Pages, Kernel.Mem.PageTables, Kernel.Mem.Pressure,
  Kernel.Process;

function TPageTree.Next(var Offset: Int64; Finish: Int64): PEntry;
begin
  Result := nil;
  if FRoot <> 0 then
    Result := NextEntry(TargetOf(FRoot), Offset, Min(Finish, PageTreeReach));
end;

function TPageTree.At(Offset: Int64): PEntry;
begin
  Result := Next(Offset, RoundDown(Offset, PageSize) + 1);
end;

function TPageTree.Add(Offset: Int64; Contents: Pointer): PEntry;
const
  PageAndTables = 5;
var
  Page: Pointer;
begin
  Result := nil;
  if MayClaim(ForProgram, PageAndTables) and MayStore and FillEntry(FRoot, EntryPresent, True) then
    Result := MakeEntry(TargetOf(FRoot), Offset, PageLevel);
  if Result = nil then
    Exit;
  Page := AllocatePage;
  if Page = nil then
    Exit(nil);
  if Contents = nil then
    FillChar(Page^, PageSize, 0)
  else
    Move(Contents^, Page^, PageSize);
  if InterlockedCompareExchange64(Result^, PhysicalAddress(Page) or EntryPresent, 0) = 0 then
    ChargeStorage(PageSize)
  else
    FreePage(Page);
end;

procedure TPageTree.Clear;
var
  Freed: TPageList;
begin
  if FRoot = 0 then
    Exit;
  Freed := Default(TPageList);
  UnmapPages(TargetOf(FRoot), 0, PageTreeReach, Freed);
  RefundStorage(Freed.Count * PageSize);
  FreePages(Freed);
  FreePage(TargetOf(FRoot));
  FRoot := 0;
end;

end.
