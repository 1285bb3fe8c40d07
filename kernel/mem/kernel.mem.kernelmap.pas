{ What is mapped at boot: the image, the direct map, devices, and room for stacks. }
unit Kernel.Mem.KernelMap;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Paging;

{ The root table that all cores start with. It becomes the main process's. }
function KernelRoot: PPageTable;
{ Replaces the boot mapping of the image by one that protects it, and leaves only the program's data in the low half. }
procedure ProtectImage;
procedure MapRam(Start, Finish: QWord);
function MapDevice(Physical, Size: QWord): Pointer;
{ Gives a range its entries in the root table, before any other address space copies them. }
function ReserveRange(Start, Size: PtrUInt): Boolean;
{ A read-only range in which every page is one copy of Contents. It too comes before any other address space. Nil if
  memory or addresses have run out. }
function MapMirror(const Contents; Size: PtrUInt): Pointer;

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes, Kernel.Mem.Pages, Kernel.Mem.PageTables;

var
  RootTable: TPageTable; external name 'anoa_root_table';
  HighDevicesEnd: PtrUInt = HighDevicesStart;
  MirroredBytes: PtrUInt;

function KernelRoot: PPageTable;
begin
  Result := DirectAddress(PhysicalAddressInImage(@RootTable));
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
    Inc(Start, ReachOf(Level));
    Inc(Physical, ReachOf(Level));
  end;
end;

procedure ProtectImage;
var
  Draft: TPageTable;
  DirectMap: PEntry;

  procedure MapPart(const Start, Finish, LoadedAt; Flags: TEntry);
  begin
    MapFixed(@Draft, PtrUInt(@Start), PtrUInt(@Finish), PhysicalAddressInImage(@LoadedAt), Flags, PageLevel);
  end;

begin
  Draft[Low(Draft)] := 0;
  Draft[High(Draft)] := 0;
  MapPart(CodeStart, CodeEnd, CodeStart, EntryGlobal);
  MapPart(ConstantsStart, KernelDataStart, ConstantsStart, EntryGlobal or EntryNoExecute);
  MapPart(KernelDataStart, KernelDataEnd, KernelDataStart, EntryGlobal or DataPageFlags);
  MapPart(ProgramConstantsStart, ProgramDataStart, KernelDataEnd, EntryNoExecute);
  MapPart(ProgramDataStart, ProgramDataEnd, PByte(@KernelDataEnd)[@ProgramDataStart - @ProgramConstantsStart],
    DataPageFlags);
  RootTable[Low(Draft)] := Draft[Low(Draft)];
  RootTable[High(Draft)] := Draft[High(Draft)];
  DirectMap := EntryIn(@RootTable, RootLevel, DirectMapStart);
  DirectMap^ := DirectMap^ or EntryNoExecute;
  FlushTlb;
end;

procedure MapLarge(Address: PtrUInt; Physical, Size: QWord; Flags: TEntry);
begin
  MapFixed(@RootTable, RoundDown(Address, LargePageSize), Address + Size, RoundDown(Physical, LargePageSize),
    Flags or EntryGlobal or EntryLarge or EntryWritable, LargePageLevel);
end;

{ Cores run through these tables as they start, so it is the root that later forbids execution. }
procedure MapRam(Start, Finish: QWord);
begin
  MapLarge(DirectMapStart + Start, Start, Finish - Start, 0);
end;

function MapDevice(Physical, Size: QWord): Pointer;
begin
  { A hypervisor may put a PCI device at the very top of the physical addresses. }
  if Physical + Size <= DirectMapSize then
    Result := DirectAddress(Physical)
  else
  begin
    Result := Pointer(HighDevicesEnd + Physical mod LargePageSize);
    HighDevicesEnd := RoundUp(PtrUInt(Result) + Size, LargePageSize);
  end;
  MapLarge(PtrUInt(Result), Physical, Size, EntryUncached or EntryNoExecute);
end;

function ReserveRange(Start, Size: PtrUInt): Boolean;
var
  Offset: PtrUInt = 0;
begin
  while (Offset < Size) and (MakeEntry(@RootTable, Start + Offset, GigabyteLevel) <> nil) do
    Inc(Offset, ReachOf(RootLevel));
  Result := Offset >= Size;
end;

{ All entries of a table lead to the same table below, so a range of any size takes one page for each level. }
function MapMirror(const Contents; Size: PtrUInt): Pointer;
var
  Page: PByte;
  Level: TTableLevel;
  Finish: PtrUInt;
begin
  Page := nil;
  if Size <= MirrorsSize - MirroredBytes then
    Page := AllocateContiguous(Ord(RootLevel) + 1);
  if Page = nil then
    Exit(nil);
  Move(Contents, Page^, PageSize);
  for Level := PageLevel to GigabyteLevel do
  begin
    FillQWord(Page[PageSize], EntriesPerTable, PhysicalAddress(Page) or EntryPresent);
    Inc(Page, PageSize);
  end;
  Result := Pointer(MirrorsStart + MirroredBytes);
  Finish := MirroredBytes + Size;
  repeat
    EntryIn(@RootTable, RootLevel, MirrorsStart + MirroredBytes)^ :=
      PhysicalAddress(Page) or EntryPresent or EntryNoExecute;
    Inc(MirroredBytes, ReachOf(RootLevel));
  until MirroredBytes >= Finish;
end;

end.
