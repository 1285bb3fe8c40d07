{ Four-level page tables (Intel SDM 3A, 4.5). Each core changes only the tables of its own ranges. }
unit Kernel.Arch.Paging;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Layout, Kernel.Mem.PageLists;

const
  EntriesPerTable = 512;

  EntryPresent = 1 shl 0;
  EntryWritable = 1 shl 1;
  EntryUncached = 1 shl 3 or 1 shl 4;
  EntryLarge = 1 shl 7;
  { Two bits that the processor leaves to us. The page or table belongs to a snapshot (Kernel.Isolation.*): }
  EntryShared = 1 shl 9;
  { The page is kept only to save mapping it again, and counts as absent: }
  EntrySpare = 1 shl 10;
  EntryNoExecute = QWord(1) shl 63;
  EntryAddress = QWord($000FFFFFFFFFF000);

type
  TTableLevel = (PageLevel, LargePageLevel, GigabyteLevel, RootLevel);
  PEntry = ^TEntry;
  TEntry = QWord;
  PPageTable = ^TPageTable;
  TPageTable = array[0..EntriesPerTable - 1] of TEntry;

var
  { Hears of each page that is committed, and with nil of each range that is unmapped. }
  NoteMapping: procedure(Address: PtrUInt; Entry: PEntry);

function TargetOf(Entry: TEntry): Pointer; inline;
{ Makes the tables on the way, or copies them if they are shared. Nil if memory has run out. }
function MakeEntry(Root: PPageTable; Address: PtrUInt; Wanted: TTableLevel): PEntry;
{ Gives a shared entry a writable copy of its own. False if memory has run out. }
function Unshare(var Entry: TEntry; Address: PtrUInt): Boolean;

{ Replaces the boot mapping of the image by one that protects it. }
procedure ProtectImage;
procedure MapRam(Start, Finish: QWord);
function MapDevice(Physical, Size: QWord): Pointer;
{ Gives a range its entries in the root table, so that the root never changes afterwards. }
function ReserveRange(Start, Size: PtrUInt): Boolean;

{ Backs an address with a new page of data, unless it has one. False if memory has run out. }
function CommitPage(Address: PtrUInt; Zeroed: Boolean = False): Boolean;
function IsMapped(Address: PtrUInt): Boolean;
{ Adds the range's pages, and the tables that fall empty, to Freed. Processors may still remember them. }
procedure Unmap(Start, Finish: PtrUInt; var Freed: TPageList);

{ Physical addresses of root tables: the one that all cores start with, and the one in use. }
function BootRootAddress: QWord;
function CurrentRoot: QWord;
{ Also makes this core forget every translation. }
procedure LoadRoot(Root: QWord);

implementation

uses
  Kernel.Base.Sizes, Kernel.Mem.Pages;

var
  BootRoot: TPageTable; external name 'anoa_root_table';
  HighDevicesEnd: PtrUInt = HighDevicesStart;

function BootRootAddress: QWord;
begin
  Result := PtrUInt(@BootRoot);
end;

function CurrentRoot: QWord; assembler; nostackframe;
asm
  movq %cr3, %rax
end;

procedure LoadRoot(Root: QWord); assembler; nostackframe;
asm
  movq %rdi, %cr3
end;

function ShiftOf(Level: TTableLevel): Integer; inline;
begin
  Result := 12 + 9 * Ord(Level);
end;

function EntryIn(Table: PPageTable; Level: TTableLevel; Address: PtrUInt): PEntry; inline;
begin
  Result := @Table^[(Address shr ShiftOf(Level)) mod EntriesPerTable];
end;

function TargetOf(Entry: TEntry): Pointer;
begin
  Result := DirectAddress(Entry and EntryAddress);
end;

{ Two cores may fault on one stack at once, so an empty entry is filled by whoever comes first. }
function Fill(var Entry: TEntry; Flags: TEntry; Zeroed: Boolean): Boolean;
var
  Page: Pointer;
begin
  if Entry <> 0 then
    Exit(True);
  Page := AllocatePage;
  if Page = nil then
    Exit(False);
  if Zeroed then
    FillChar(Page^, PageSize, 0);
  if InterlockedCompareExchange64(Entry, PhysicalAddress(Page) or Flags, 0) <> 0 then
    FreePage(Page);
  Result := True;
end;

procedure InvalidatePage(Address: PtrUInt); assembler; nostackframe;
asm
  invlpg (%rdi)
end;

function Unshare(var Entry: TEntry; Address: PtrUInt): Boolean;
var
  Copy: Pointer;
begin
  if Entry and EntryShared = 0 then
    Exit(True);
  Copy := AllocatePage;
  Result := Copy <> nil;
  if not Result then
    Exit;
  Move(TargetOf(Entry)^, Copy^, PageSize);
  Entry := Entry and not (EntryAddress or EntryShared) or PhysicalAddress(Copy) or EntryWritable;
  InvalidatePage(Address);
end;

function MakeEntry(Root: PPageTable; Address: PtrUInt; Wanted: TTableLevel): PEntry;
var
  Level: TTableLevel;
begin
  Result := EntryIn(Root, RootLevel, Address);
  for Level := Pred(RootLevel) downto Wanted do
  begin
    if not (Fill(Result^, EntryPresent or EntryWritable, True) and Unshare(Result^, Address)) then
      Exit(nil);
    Result := EntryIn(TargetOf(Result^), Level, Address);
  end;
end;

procedure MapFixed(Root: PPageTable; Start, Finish: PtrUInt; Physical: QWord; Flags: TEntry; Level: TTableLevel);
var
  Entry: PEntry;
begin
  while Start < Finish do
  begin
    Entry := MakeEntry(Root, Start, Level);
    if Entry = nil then
      FailForLackOfMemory;
    Entry^ := Physical or Flags or EntryPresent;
    Inc(Start, QWord(1) shl ShiftOf(Level));
    Inc(Physical, QWord(1) shl ShiftOf(Level));
  end;
end;

procedure ProtectImage;
var
  Draft: TPageTable;

  procedure MapPart(const Start, Finish, LoadedAt; Flags: TEntry);
  begin
    MapFixed(@Draft, PtrUInt(@Start), PtrUInt(@Finish), PtrUInt(@LoadedAt), Flags, PageLevel);
  end;

begin
  Draft[0] := 0;
  MapPart(CodeStart, CodeEnd, CodeStart, 0);
  MapPart(ConstantsStart, KernelDataStart, ConstantsStart, EntryNoExecute);
  MapPart(KernelDataStart, KernelDataEnd, KernelDataStart, EntryWritable or EntryNoExecute);
  MapPart(ProgramDataStart, ProgramDataEnd, KernelDataEnd, EntryWritable or EntryNoExecute);
  BootRoot[0] := Draft[0];
  BootRoot[1] := BootRoot[1] or EntryNoExecute;
  LoadRoot(CurrentRoot);
end;

procedure MapLarge(Address: PtrUInt; Physical, Size: QWord; Flags: TEntry);
begin
  MapFixed(@BootRoot, RoundDown(Address, LargePageSize), Address + Size, RoundDown(Physical, LargePageSize),
    Flags or EntryLarge or EntryWritable, LargePageLevel);
end;

{ The kernel still runs through these tables at boot, so it is the root that later forbids execution. }
procedure MapRam(Start, Finish: QWord);
begin
  MapLarge(DirectMapStart + Start, Start, Finish - Start, 0);
end;

function MapDevice(Physical, Size: QWord): Pointer;
begin
  Result := DirectAddress(Physical);
  { A hypervisor may put a PCI device at the very top of the physical addresses. }
  if Physical + Size > DirectMapSize then
  begin
    Result := Pointer(HighDevicesEnd + Physical mod LargePageSize);
    HighDevicesEnd := RoundUp(PtrUInt(Result) + Size, LargePageSize);
  end;
  MapLarge(PtrUInt(Result), Physical, Size, EntryUncached or EntryNoExecute);
end;

function ReserveRange(Start, Size: PtrUInt): Boolean;
var
  Index: Integer;
begin
  for Index := Start shr ShiftOf(RootLevel) to (Start + Size - 1) shr ShiftOf(RootLevel) do
    if not Fill(BootRoot[Index], EntryPresent or EntryWritable, True) then
      Exit(False);
  Result := True;
end;

function CommitPage(Address: PtrUInt; Zeroed: Boolean): Boolean;
var
  Entry: PEntry;
begin
  Entry := MakeEntry(TargetOf(CurrentRoot), Address, PageLevel);
  Result := (Entry <> nil) and Fill(Entry^, EntryPresent or EntryWritable or EntryNoExecute, Zeroed);
  if Result and Assigned(NoteMapping) then
    NoteMapping(Address, Entry);
end;

function IsMapped(Address: PtrUInt): Boolean;
var
  Level: TTableLevel;
  Entry: TEntry;
begin
  Entry := CurrentRoot;
  for Level := RootLevel downto PageLevel do
  begin
    Entry := EntryIn(TargetOf(Entry), Level, Address)^;
    if (Entry and EntryPresent = 0) or (Entry and EntryLarge <> 0) then
      Break;
  end;
  Result := (Address < StacksEnd) and (Entry and (EntryPresent or EntrySpare) = EntryPresent);
end;

function IsEmpty(const Table: TPageTable): Boolean;
var
  Index: Integer;
begin
  for Index := High(Table) downto Low(Table) do
    if Table[Index] <> 0 then
      Exit(False);
  Result := True;
end;

procedure UnmapIn(Table: PPageTable; Level: TTableLevel; Start, Finish: PtrUInt; var Freed: TPageList);
var
  Entry: PEntry;
  Next: PtrUInt;
  Target: Pointer;
begin
  while Start < Finish do
  begin
    Next := RoundUp(Start + 1, PtrUInt(1) shl ShiftOf(Level));
    if Next > Finish then
      Next := Finish;
    Entry := EntryIn(Table, Level, Start);
    if (Level = PageLevel) and (Entry^ and EntryShared <> 0) then
      Entry^ := 0
    else if (Entry^ <> 0) and Unshare(Entry^, Start) then
    begin
      Target := TargetOf(Entry^);
      if Level > PageLevel then
        UnmapIn(Target, Pred(Level), Start, Next, Freed);
      if (Level = PageLevel) or ((Level < RootLevel) and IsEmpty(PPageTable(Target)^)) then
      begin
        Entry^ := 0;
        Freed.Add(Target, 1);
      end;
    end;
    Start := Next;
  end;
end;

procedure Unmap(Start, Finish: PtrUInt; var Freed: TPageList);
begin
  if Assigned(NoteMapping) then
    NoteMapping(Start, nil);
  UnmapIn(TargetOf(CurrentRoot), RootLevel, Start, Finish, Freed);
end;

end.
