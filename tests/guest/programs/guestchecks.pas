{ Assertions for guest tests, and the check that a test has leaked nothing. }
unit GuestChecks;

{$mode objfpc}{$H+}

interface

procedure Check(Condition: Boolean; const What: string);
procedure CheckEqual(Actual, Expected: Int64; const What: string);
procedure CheckEqual(const Actual, Expected, What: string);
{ Runs each step, and fails if memory is not as it was before that step. Ends by printing "finished". }
procedure RunWithoutLeaks(const Steps: array of TProcedure);

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Time,
  Kernel.Mem.Heap, Kernel.Mem.Heap.Spans, Kernel.Mem.Objects, Kernel.Mem.Pages, Kernel.Mem.Stacks, Kernel.Mem.Vm.Spaces,
  Kernel.Sched.Threads, Kernel.Smp.Messages;

type
  { A slab that holds an older block may have grown, so the heap's pages count as free, and its spans are counted. }
  TMemoryUse = record
    Pages, Spans, HeapBytes: SizeInt;
  end;

var
  Trimmed: LongInt;

procedure Check(Condition: Boolean; const What: string);
begin
  if Condition then
    Exit;
  WriteLn('FAILED: ', What);
  Halt(1);
end;

procedure CheckEqual(Actual, Expected: Int64; const What: string);
begin
  if Actual <> Expected then
    WriteLn('got ', Actual, ', expected ', Expected);
  Check(Actual = Expected, What);
end;

procedure CheckEqual(const Actual, Expected, What: string);
begin
  if Actual <> Expected then
    WriteLn('got "', Actual, '", expected "', Expected, '"');
  Check(Actual = Expected, What);
end;

{ A stack that lives on keeps the pages it has touched, so it touches plenty beforehand. }
procedure GrowOwnStack;
var
  Room: array[1..128 * KiB] of Byte;
begin
  FillChar(Pointer(@Room)^, SizeOf(Room), 0);
end;

procedure Trim(Message: PMessage);
begin
  GrowOwnStack;
  LoadSpace(@MainSpace);
  TrimHeap;
  TrimObjects;
  TrimStacks;
  InterlockedIncrement(Trimmed);
end;

procedure CountHeapPages(Entry: TEntry; Level: TTableLevel; var Use: TMemoryUse);
var
  Table: PPageTable;
  Index: Integer;
begin
  Inc(Use.Pages);
  Table := DirectAddress(Entry and EntryAddress);
  for Index := 0 to EntriesPerTable - 1 do
    if Table^[Index] <> 0 then
      if Level > PageLevel then
        CountHeapPages(Table^[Index], Pred(Level), Use)
      else
      begin
        Inc(Use.Pages);
        Inc(Use.Spans, Ord(Index mod (SmallestSlot div PageSize) = 0));
      end;
end;

function MeasureMemory: TMemoryUse;
var
  Messages: array[0..MaxCores - 1] of TMessage;
  Core: Integer;
begin
  Trimmed := 0;
  for Core := 0 to CoreTotal - 1 do
  begin
    Messages[Core].Handler := @Trim;
    Post(Core, @Messages[Core]);
  end;
  while Trimmed < CoreTotal do
    SleepUntil(MonotonicNow + Millisecond);
  Result := Default(TMemoryUse);
  Result.Pages := FreePageTotal;
  for Core := 0 to CoreTotal - 1 do
  begin
    Inc(Result.HeapBytes, HeapBytesOn(Core));
    CountHeapPages(MainSpace.Root^[HeapsStart div HeapRangeSize + Core], GigabyteLevel, Result);
  end;
end;

procedure RunWithoutLeaks(const Steps: array of TProcedure);
var
  Before, After: TMemoryUse;
  GiveUpAt: TInstant;
  Index: Integer;
begin
  GrowOwnStack;
  Before := MeasureMemory;
  for Index := 0 to High(Steps) do
  begin
    Steps[Index]();
    { Threads that have been joined may still be ending. }
    GiveUpAt := MonotonicNow + 10 * Second;
    repeat
      After := MeasureMemory;
    until (CompareByte(After, Before, SizeOf(After)) = 0) or (MonotonicNow > GiveUpAt);
    if MonotonicNow > GiveUpAt then
      WriteLn('after step ', Index + 1, ':');
    CheckEqual(After.HeapBytes, Before.HeapBytes, 'no block leaks');
    CheckEqual(After.Spans, Before.Spans, 'no span leaks');
    CheckEqual(After.Pages, Before.Pages, 'no page leaks');
  end;
  WriteLn('finished');
end;

end.
