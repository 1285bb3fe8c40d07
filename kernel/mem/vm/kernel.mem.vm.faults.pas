{ Pages that come when they are touched: zeroes for a mapping's first use, and a copy for a write to a shared page. }
unit Kernel.Mem.Vm.Faults;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Paging;

type
  TResolution = (
    { The access can be tried again. }
    Resolved,
    { Nothing is mapped there, or its protection forbids the access. }
    Denied,
    NoMemoryForPage);

{ In the loaded address space. It never waits. }
function ResolvePageFault(Address: PtrUInt; Access: TAccess): TResolution;

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes, Kernel.Mem.Pressure, Kernel.Mem.PageTables, Kernel.Mem.Vm.Mappings,
  Kernel.Mem.Vm.Spaces, Kernel.Smp.Tlb;

const
  { A page, and the tables on the way to it. }
  MostPagesForFault = 4;

var
  ZeroRoom: array[1..2 * PageSize] of Byte;

{ Stands for every page that has only been read. }
function ZeroPage: Pointer;
begin
  Result := Align(@ZeroRoom, PageSize);
end;

function CopyOnWrite(var Space: TAddressSpace; Address: PtrUInt): TResolution;
var
  Entry: PEntry;
  Own: TEntry;
  Original: Pointer;
begin
  Entry := Space.OwnEntry(Address);
  if Entry = nil then
    Exit(NoMemoryForPage);
  Own := Entry^;
  if not Unshare(Own, Address) then
    Exit(NoMemoryForPage);
  Original := TargetOf(Entry^);
  if Space.Origin = nil then
  begin
    { No core may write to the copy while another still reads the original. }
    Entry^ := Own and not TEntry(EntryWritable);
    ShootDownTlbs;
  end;
  Entry^ := Own;
  Space.NoteDirty(Entry, Original);
  InvalidatePage(Address);
  Result := Resolved;
end;

function SupplyZeroes(var Space: TAddressSpace; Address: PtrUInt; Access: TAccess;
  Protection: TProtection): TResolution;
var
  Entry: PEntry;
begin
  Entry := Space.OwnEntry(Address);
  if Entry = nil then
    Exit(NoMemoryForPage);
  if Access <> WriteAccess then
    Entry^ := WithProtection(PhysicalAddressInImage(ZeroPage) or EntryShared, Protection)
  else if not FillEntry(Entry^, WithProtection(0, Protection), True) then
    Exit(NoMemoryForPage);
  { A page that was only read counts too, or a copy could keep any number of tables. }
  Space.NoteDirty(Entry, ZeroPage);
  Result := Resolved;
end;

function Resolve(var Space: TAddressSpace; Address: PtrUInt; Access: TAccess): TResolution;
var
  Entry: TEntry;
  Mapping: PMapping;
begin
  Mapping := Space.Mappings.At(Int64(Address));
  Entry := LookUpPage(Address);
  if not (Allows(Entry, Access) or (Entry = 0) and (Mapping <> nil) and Mapping^.Permits(Access)) then
    Exit(Denied);
  { Another core may have been here first. }
  if (Entry <> 0) and ((Access <> WriteAccess) or (Entry and EntryShared = 0)) then
    Exit(Resolved);
  { Mappings stop short of the reserve, as the heap does. The heap's own pages cannot be refused any more. }
  if (Mapping <> nil) and not MayClaim(ForProgram, MostPagesForFault) then
    Result := NoMemoryForPage
  else if Entry = 0 then
    Result := SupplyZeroes(Space, Address, Access, Mapping^.Kind.Protection)
  else
    Result := CopyOnWrite(Space, Address);
end;

function ResolvePageFault(Address: PtrUInt; Access: TAccess): TResolution;
var
  Space: PAddressSpace;
begin
  if not IsProcessMemory(Address) then
    Exit(Denied);
  Space := LoadedSpace;
  Space^.Lock;
  Result := Resolve(Space^, Address, Access);
  Space^.Unlock;
end;

end.
