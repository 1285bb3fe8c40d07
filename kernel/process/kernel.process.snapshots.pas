{ A snapshot of the program's memory is a copy of its page tables. The pages are shared and read-only from then
  on: whoever writes to one gets a copy, and that includes the program itself, which runs on. }
unit Kernel.Process.Snapshots;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Paging;

type
  PSnapshot = ^TSnapshot;
  TSnapshot = record
    Root: PPageTable;
    ThreadVariables: Pointer;
  end;

{ Of the main process; nil if memory has run out. It lasts for ever. A sandbox's thread gets the thread variables, which
  lie in the program's heap. Waits until all other cores are between two threads. }
function TakeSnapshot(ThreadVariables: Pointer): PSnapshot;
function IsProgramMemory(Address: PtrUInt): Boolean;
{ Whether this entry of a root table leads to any. }
function LeadsToProgramMemory(Index: Integer): Boolean;
{ For a write outside any isolated handler. False if memory has run out. }
function UnshareForProgram(Address: PtrUInt): Boolean;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Layout, Kernel.Base.Cores, Kernel.Mem.Objects, Kernel.Mem.Pages, Kernel.Mem.Ranges,
  Kernel.Sched.Threads, Kernel.Smp.Ipi, Kernel.Smp.Messages;

const
  GlobalsIndex = 1;
  FirstHeapIndex = HeapsStart div HeapRangeSize;

var
  Taking, Unsharing, CoresHeld: LongInt;
  Holding: Boolean;

function IsProgramMemory(Address: PtrUInt): Boolean;
begin
  Result := (Address >= PtrUInt(@ProgramDataStart)) and (Address < PtrUInt(@ProgramDataEnd))
    or (Address >= HeapsStart) and (Address < StacksStart);
end;

function LeadsToProgramMemory(Index: Integer): Boolean;
begin
  Result := (Index = 0) or (Index >= FirstHeapIndex) and (Index < FirstHeapIndex + CoreTotal);
end;

{ Returns the snapshot's entry in place of the program's, or 0 if memory has run out. }
function Freeze(var Entry: TEntry; Level: TTableLevel; OnlyGlobals: Boolean): TEntry;
var
  Table, Copy: PPageTable;
  Index: Integer;
begin
  if Level = PageLevel then
  begin
    Entry := Entry and not TEntry(EntryWritable) or EntryShared;
    Exit(Entry);
  end;
  Table := TargetOf(Entry);
  Copy := AllocatePage;
  if Copy = nil then
    Exit(0);
  for Index := 0 to EntriesPerTable - 1 do
    if Table^[Index] = 0 then
      Copy^[Index] := 0
    else
    begin
      { The kernel's image lies beside the globals. It stays as it is, and the mark keeps it from being freed. }
      if OnlyGlobals and (Index <> GlobalsIndex) then
        Copy^[Index] := Table^[Index] or EntryShared
      else
        Copy^[Index] := Freeze(Table^[Index], Pred(Level), False);
      if Copy^[Index] = 0 then
        Exit(0);
    end;
  Result := Entry and not EntryAddress or PhysicalAddress(Copy) or EntryShared;
end;

function FreezeRoot: PPageTable;
var
  Root: PPageTable;
  Index: Integer;
begin
  Root := TargetOf(BootRootAddress);
  Result := AllocatePage;
  for Index := 0 to EntriesPerTable - 1 do
    if Result <> nil then
    begin
      Result^[Index] := Root^[Index];
      if LeadsToProgramMemory(Index) then
        Result^[Index] := Freeze(Root^[Index], RootLevel, Index = 0);
      if (Result^[Index] = 0) and (Root^[Index] <> 0) then
        Result := nil;
    end;
end;

procedure Hold(Message: PMessage);
begin
  InterlockedIncrement(CoresHeld);
  while Holding do
    Pause;
  InterlockedDecrement(CoresHeld);
end;

procedure AwaitHeld(Count: Integer);
begin
  while CoresHeld <> Count do
    Pause;
end;

function TakeSnapshot(ThreadVariables: Pointer): PSnapshot;
var
  Requests: array[0..MaxCores - 1] of TMessage;
  Core: Integer;
begin
  while InterlockedExchange(Taking, 1) <> 0 do
    YieldThread;
  Holding := True;
  for Core := 0 to CoreTotal - 1 do
    if Core <> CoreIndex then
    begin
      Requests[Core].Handler := @Hold;
      Post(Core, @Requests[Core]);
    end;
  AwaitHeld(CoreTotal - 1);
  Result := AllocateObject(SizeOf(TSnapshot));
  Result^.Root := FreezeRoot;
  Result^.ThreadVariables := ThreadVariables;
  ShootDownTlbs;
  Holding := False;
  AwaitHeld(0);
  Taking := 0;
end;

function UnshareForProgram(Address: PtrUInt): Boolean;
var
  Entry: PEntry;
  Unshared: TEntry;
begin
  while InterlockedExchange(Unsharing, 1) <> 0 do
    Relax;
  Entry := MakeEntry(TargetOf(BootRootAddress), Address, PageLevel);
  Unshared := Entry^;
  Result := Unshare(Unshared, Address);
  if Unshared and EntryShared <> Entry^ and EntryShared then
  begin
    { No core may write to the copy while another still reads the original. }
    Entry^ := Unshared and not TEntry(EntryWritable);
    ShootDownTlbs;
    Entry^ := Unshared;
  end;
  Unsharing := 0;
end;

end.
