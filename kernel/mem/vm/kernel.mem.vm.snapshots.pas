{ A snapshot of an address space is a copy of its page tables. The pages are shared and read-only from then on: whoever
  writes to one gets a page of its own, and that includes the main space, which lives on.

  A copy starts as the snapshot, and can be made to look like it again. Most requests write to the same few pages, so
  those stay mapped and are simply filled again: no fault, and no TLB flush. }
unit Kernel.Mem.Vm.Snapshots;

{$include kernel.inc}

interface

uses
  Kernel.Mem.Vm.Spaces;

{ Of the main space, which no core may use meanwhile. It lasts for ever. False if memory has run out. }
function FreezeMainSpace(out Snapshot: TAddressSpace): Boolean;
{ Into a record of zeroes. False if memory has run out. }
function CopySpace(var Copy: TAddressSpace; Snapshot: PAddressSpace): Boolean;
{ Thoroughly also gives back the dirty pages. }
procedure RestoreSpace(var Copy: TAddressSpace; Thoroughly: Boolean);
procedure FreeSpace(var Copy: TAddressSpace);

implementation

uses
  Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Sizes, Kernel.Mem.Pages, Kernel.Smp.Tlb;

{ Gives the snapshot's entry for one of the main space's. }
function Freeze(var Entry: TEntry; Level: TTableLevel; out Frozen: TEntry): Boolean;
var
  Table, Copy: PPageTable;
  Index: Integer;
begin
  Result := True;
  if (Entry <> 0) and (Level = PageLevel) then
    Entry := Entry and not TEntry(EntryWritable) or EntryShared;
  Frozen := Entry;
  if (Entry = 0) or (Level = PageLevel) then
    Exit;
  Table := TargetOf(Entry);
  Copy := AllocatePage;
  Result := Copy <> nil;
  for Index := 0 to EntriesPerTable - 1 do
    Result := Result and Freeze(Table^[Index], Pred(Level), Copy^[Index]);
  if Result then
    Frozen := Entry and not EntryAddress or PhysicalAddress(Copy) or EntryShared;
end;

function FreezeMainSpace(out Snapshot: TAddressSpace): Boolean;
var
  Index: Integer;
begin
  Snapshot := Default(TAddressSpace);
  Snapshot.Mappings := MainSpace.Mappings;
  Snapshot.BreakSize := MainSpace.BreakSize;
  Snapshot.Root := AllocatePage;
  Result := (Snapshot.Root <> nil) and Snapshot.Mappings.Unshare;
  for Index := 0 to EntriesPerTable - 1 do
    if Result and (Index < EntriesPerTable div 2) and IsProcessMemory(PtrUInt(Index) * ReachOf(RootLevel)) then
      Result := Freeze(MainSpace.Root^[Index], RootLevel, Snapshot.Root^[Index])
    { The rest is common to all, and the mark keeps a copy from freeing it. }
    else if Result then
      Snapshot.Root^[Index] := MainSpace.Root^[Index] or EntryShared;
  ShootDownTlbs;
end;

function CopySpace(var Copy: TAddressSpace; Snapshot: PAddressSpace): Boolean;
begin
  Copy.Origin := Snapshot;
  Copy.Mappings := Snapshot^.Mappings;
  Copy.BreakSize := Snapshot^.BreakSize;
  Copy.Root := AllocatePage;
  Result := Copy.Root <> nil;
  if Result then
    Copy.Root^ := Snapshot^.Root^;
end;

procedure FreeOwnPages(const Table: TPageTable; Level: TTableLevel);
var
  Index: Integer;
begin
  for Index := 0 to EntriesPerTable - 1 do
    if (Table[Index] <> 0) and (Table[Index] and EntryShared = 0) then
    begin
      if Level > PageLevel then
        FreeOwnPages(PPageTable(TargetOf(Table[Index]))^, Pred(Level));
      FreePage(TargetOf(Table[Index]));
    end;
end;

procedure Rebuild(var Copy: TAddressSpace);
begin
  LeaveSpace(@Copy);
  FreeOwnPages(Copy.Root^, RootLevel);
  Copy.Root^ := Copy.Origin^.Root^;
  if Copy.OwnsMappings then
    Copy.Mappings.Clear;
  Copy.Mappings := Copy.Origin^.Mappings;
  Copy.BreakSize := Copy.Origin^.BreakSize;
  Copy.OwnsMappings := False;
  Copy.DirtyCount := 0;
  Copy.OwnPages := 0;
  Copy.Diverged := False;
  { Its thread may have been killed in the middle of a change. }
  Copy.Unlock;
end;

procedure RestoreSpace(var Copy: TAddressSpace; Thoroughly: Boolean);
var
  Index: Integer;
  Entry: PEntry;
begin
  if Thoroughly or Copy.Diverged then
    Rebuild(Copy);
  for Index := 0 to Copy.DirtyCount - 1 do
  begin
    Entry := Copy.Dirty[Index].Entry;
    if Entry^ and EntryShared <> 0 then
      Continue;
    if Copy.Dirty[Index].Original <> nil then
      Move(Copy.Dirty[Index].Original^, TargetOf(Entry^)^, PageSize)
    else
    begin
      FillChar(TargetOf(Entry^)^, PageSize, 0);
      Entry^ := Entry^ or EntrySpare;
    end;
  end;
end;

procedure FreeSpace(var Copy: TAddressSpace);
begin
  Rebuild(Copy);
  FreePage(Copy.Root);
end;

end.
