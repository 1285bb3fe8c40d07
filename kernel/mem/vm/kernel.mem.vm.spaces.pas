{ An address space that starts as a snapshot and can be made to look like it again. It copies a page, and the
  tables on the way there, when it first writes to it. Most requests write to the same few pages, so those stay
  mapped and are simply copied again: no trap, and no translation to forget. }
unit Kernel.Mem.Vm.Spaces;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Paging;

const
  MostHotPages = 48;

type
  PSpace = ^TSpace;
  TSpace = record
  private
    FRoot, FSnapshot: PPageTable;
    { The tables differ from the snapshot's in more than the hot pages. }
    FMustRebuild: Boolean;
    FHotCount: Integer;
    FHot: array[0..MostHotPages - 1] of record
      Entry: PEntry;
      { Nil for a page that the snapshot does not have. }
      Original: Pointer;
    end;
    procedure NoteHot(Entry: PEntry; Original: Pointer);
    procedure Clear;
  public
    { False if memory has run out. }
    function Init(Snapshot: PPageTable): Boolean;
    procedure Done;
    function RootAddress: QWord;
    { For a write to a shared page. False if memory has run out. }
    function CopyPage(Address: PtrUInt): Boolean;
    { Thoroughly also forgets which pages are hot. }
    procedure Restore(Thoroughly: Boolean);
  end;

{ The space whose tables this core has loaded; nil for the program's own. }
function LoadedSpace: PSpace;

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes, Kernel.Mem.Pages, Kernel.Process.Snapshots, Kernel.Sched.Threads;

const
  { This entry of a root maps nothing, and holds the space's address. That is even, so the entry is not present. }
  OwnerIndex = EntriesPerTable - 1;

function LoadedSpace: PSpace;
begin
  Result := PSpace(PPageTable(TargetOf(CurrentRoot))^[OwnerIndex]);
end;

procedure NoteHeapChange(Address: PtrUInt; Entry: PEntry);
var
  Space: PSpace;
begin
  Space := LoadedSpace;
  if (Space = nil) or not IsProgramMemory(Address) then
    Exit;
  if Entry = nil then
    Space^.FMustRebuild := True
  else if Entry^ and EntrySpare <> 0 then
    Entry^ := Entry^ and not TEntry(EntrySpare)
  else
  begin
    { It may have held another request's data. }
    FillChar(TargetOf(Entry^)^, PageSize, 0);
    Space^.NoteHot(Entry, nil);
  end;
end;

procedure TSpace.NoteHot(Entry: PEntry; Original: Pointer);
begin
  FMustRebuild := FMustRebuild or (FHotCount = MostHotPages);
  if FMustRebuild then
    Exit;
  FHot[FHotCount].Entry := Entry;
  FHot[FHotCount].Original := Original;
  Inc(FHotCount);
end;

function TSpace.Init(Snapshot: PPageTable): Boolean;
begin
  NoteMapping := @NoteHeapChange;
  FSnapshot := Snapshot;
  FRoot := AllocatePage;
  Result := FRoot <> nil;
  if not Result then
    Exit;
  Move(Snapshot^, FRoot^, PageSize);
  FRoot^[OwnerIndex] := PtrUInt(@Self);
end;

function TSpace.RootAddress: QWord;
begin
  Result := PhysicalAddress(FRoot);
end;

function TSpace.CopyPage(Address: PtrUInt): Boolean;
var
  Entry: PEntry;
  Original: Pointer;
begin
  Entry := MakeEntry(FRoot, Address, PageLevel);
  if Entry = nil then
    Exit(False);
  Original := TargetOf(Entry^);
  Result := Unshare(Entry^, Address);
  if Result and (TargetOf(Entry^) <> Original) then
    NoteHot(Entry, Original);
end;

procedure FreeOwn(Entry: TEntry; Level: TTableLevel);
var
  Table: PPageTable;
  Index: Integer;
begin
  Table := TargetOf(Entry);
  if Level > PageLevel then
    for Index := 0 to EntriesPerTable - 1 do
      if Table^[Index] and (EntryPresent or EntryShared) = EntryPresent then
        FreeOwn(Table^[Index], Pred(Level));
  FreePage(Table);
end;

procedure TSpace.Clear;
var
  Index: Integer;
  OwnRoot: QWord;
begin
  { Leaving the space is what makes the processor forget it. }
  if LoadedSpace = @Self then
  begin
    OwnRoot := CurrentThread^.Root;
    UseSpace(BootRootAddress);
    UseSpace(OwnRoot);
  end;
  for Index := 0 to StacksStart div HeapRangeSize - 1 do
    if FRoot^[Index] <> FSnapshot^[Index] then
    begin
      if LeadsToProgramMemory(Index) and (FRoot^[Index] and EntryShared = 0) then
        FreeOwn(FRoot^[Index], RootLevel);
      FRoot^[Index] := FSnapshot^[Index];
    end;
  FHotCount := 0;
  FMustRebuild := False;
end;

procedure TSpace.Restore(Thoroughly: Boolean);
var
  Index: Integer;
  Entry: PEntry;
begin
  if Thoroughly or FMustRebuild then
    Clear;
  for Index := 0 to FHotCount - 1 do
  begin
    Entry := FHot[Index].Entry;
    if FHot[Index].Original <> nil then
      Move(FHot[Index].Original^, TargetOf(Entry^)^, PageSize)
    else
    begin
      FillChar(TargetOf(Entry^)^, PageSize, 0);
      Entry^ := Entry^ or EntrySpare;
    end;
  end;
end;

procedure TSpace.Done;
begin
  Clear;
  FreePage(FRoot);
end;

end.
