{ Puts GetMem, strings and objects on the cores' heaps. The public names also replace the stock heap at link time,
  which keeps it out of the image. }
unit Rtl.Memory;

{$include anoa.inc}
{$implicitexceptions off}

interface

procedure InstallMemoryManager;

implementation

uses
  BaseUnix, Syscall, Kernel.Arch.Layout, Kernel.Base.Cores, Kernel.Base.Panics, Kernel.Base.Sizes, Kernel.Mem.Heap,
  Kernel.Mem.Pages, Kernel.Mem.Slabs, Kernel.Process, Rtl.Faults, Rtl.SystemCalls;

function Refuse(Size: PtrUInt): Pointer;
begin
  Result := nil;
  { A second exception at this point would end the program without a word. }
  if IsRaising then
  begin
    KillForLackOfMemory;
    Result := AllocateFromReserve(Size);
    if Result = nil then
      Panic(['out of memory, even for raising an exception']);
  end
  else if not ReturnNilIfGrowHeapFails then
    RaiseRunError(HeapExhaustedError);
end;

function Allocate(Size: PtrUInt): Pointer; public name 'SYSTEM_$$_SYSGETMEM$QWORD$$POINTER';
begin
  Result := AllocateBlock(Size);
  if Result = nil then
    Result := Refuse(Size);
end;

{ Like the stock one it clears the whole block, into which ReAllocMem may grow. }
function AllocateZeroed(Size: PtrUInt): Pointer; public name 'SYSTEM_$$_SYSALLOCMEM$QWORD$$POINTER';
begin
  Result := Allocate(Size);
  if Result <> nil then
    FillChar(Result^, SizeOfBlock(Result), 0);
end;

function Release(Block: Pointer): PtrUInt; public name 'SYSTEM_$$_SYSFREEMEM$POINTER$$QWORD';
begin
  if Block = nil then
    Exit(0);
  Result := FreeBlock(Block);
  if Result = 0 then
    RaiseRunError(InvalidPointerError);
end;

function ReleaseSized(Block: Pointer; Size: PtrUInt): PtrUInt;
begin
  if Size = 0 then
    Exit(0);
  Result := Release(Block);
end;

function Reallocate(var Block: Pointer; Size: PtrUInt): Pointer;
  public name 'SYSTEM_$$_SYSREALLOCMEM$POINTER$QWORD$$POINTER';
var
  Kept: PtrUInt;
begin
  Result := nil;
  if Size > 0 then
  begin
    if (Block <> nil) and ResizeBlock(Block, Size) then
      Exit(Block);
    Result := Allocate(Size);
    if Result = nil then
      Exit;
    if Block <> nil then
    begin
      Kept := SizeOfBlock(Block);
      if Kept > Size then
        Kept := Size;
      Move(Block^, Result^, Kept);
    end;
  end;
  Release(Block);
  Block := Result;
end;

function Measure(Block: Pointer): PtrUInt; public name 'SYSTEM_$$_SYSMEMSIZE$POINTER$$QWORD';
begin
  Result := SizeOfBlock(Block);
end;

function DescribeHeap: TFPCHeapStatus;
var
  Core: Integer;
begin
  Result := Default(TFPCHeapStatus);
  for Core := 0 to CoreTotal - 1 do
    Inc(Result.CurrHeapUsed, HeapBytesOn(Core));
  Result.CurrHeapFree := FreePageTotal * PageSize;
  Result.CurrHeapSize := Result.CurrHeapUsed + Result.CurrHeapFree;
  Result.MaxHeapUsed := Result.CurrHeapUsed;
  Result.MaxHeapSize := Result.CurrHeapSize;
end;

function DescribeHeapIn32Bits: THeapStatus;

  function Clamped(Bytes: PtrUInt): Cardinal;
  begin
    Result := High(Cardinal);
    if Bytes < Result then
      Result := Bytes;
  end;

begin
  Result := Default(THeapStatus);
  Result.TotalAllocated := Clamped(DescribeHeap.CurrHeapUsed);
  Result.TotalFree := Clamped(DescribeHeap.CurrHeapFree);
  Result.TotalAddrSpace := Clamped(DescribeHeap.CurrHeapSize);
end;

{ A mapping is a large block, less its first page. Only private, anonymous ones at no fixed place exist. }
function MapMemory(const Arguments: TCallArguments): PtrInt;
var
  Block: PByte;
begin
  if Arguments[3] and (MAP_ANONYMOUS or MAP_FIXED) <> MAP_ANONYMOUS then
    Exit(-ESysENODEV);
  if (Arguments[1] <= 0) or (Arguments[1] > HeapRangeSize) then
    Exit(-ESysEINVAL);
  Block := AllocateBlock(Arguments[1] + PageSize + LargestSmallBlock);
  if Block = nil then
    Exit(-ESysENOMEM);
  PPtrInt(Block)^ := PagesFor(Arguments[1]);
  Result := RoundUp(PtrUInt(Block), PageSize);
  FillChar(Pointer(Result)^, PagesFor(Arguments[1]) * PageSize, 0);
end;

{ A part of a mapping stays mapped. }
function UnmapMemory(const Arguments: TCallArguments): PtrInt;
var
  Block: PPtrInt;
begin
  Block := Pointer(Arguments[0] - PageSize + SlabHeaderSize);
  if IsLargeBlock(Block) and (Block^ = PagesFor(Arguments[1])) then
    FreeBlock(Block);
  Result := 0;
end;

procedure InstallMemoryManager;
var
  Manager: TMemoryManager;
begin
  Manager := Default(TMemoryManager);
  Manager.GetMem := @Allocate;
  Manager.AllocMem := @AllocateZeroed;
  Manager.FreeMem := @Release;
  Manager.FreeMemSize := @ReleaseSized;
  Manager.ReAllocMem := @Reallocate;
  Manager.MemSize := @SizeOfBlock;
  Manager.GetFPCHeapStatus := @DescribeHeap;
  Manager.GetHeapStatus := @DescribeHeapIn32Bits;
  SetMemoryManager(Manager);
  RegisterSystemCall(syscall_nr_mmap, @MapMemory);
  RegisterSystemCall(syscall_nr_munmap, @UnmapMemory);
end;

end.
