{ Puts GetMem, strings and objects on the cores' heaps. }
unit Rtl.Memory;

{$include anoa.inc}
{$implicitexceptions off}
{$warn 6058 error: IsBlockInUse must be inlined}

interface

procedure InstallMemoryManager;

implementation

uses
  Kernel.Base.Cores, Kernel.Base.Panics, Kernel.Base.Sizes, Kernel.Mem.Heap, Kernel.Mem.Pages, Kernel.Process,
  Rtl.Faults, Rtl.Overrides;

function Refuse(Size: PtrUInt): Pointer;
begin
  Result := nil;
  { A second exception at this point would end the program without a word. }
  if IsRaising then
  begin
    KillSandbox(MemoryRanOut);
    Result := AllocateFromReserve(Size);
    if Result = nil then
      Panic(['out of memory, even for raising an exception']);
  end
  else if not ReturnNilIfGrowHeapFails then
    RaiseRunError(HeapExhaustedError);
end;

function Allocate(Size: PtrUInt): Pointer; public name StockGetMem;
begin
  Result := AllocateBlock(Size);
  if Result = nil then
    Result := Refuse(Size);
end;

{ Like the stock one it clears the whole block, into which ReAllocMem may grow. }
function AllocateZeroed(Size: PtrUInt): Pointer; public name StockAllocMem;
begin
  Result := Allocate(Size);
  if Result <> nil then
    FillChar(Result^, SizeOfBlock(Result), 0);
end;

function Release(Block: Pointer): PtrUInt; public name StockFreeMem;
begin
  if Block = nil then
    Exit(0);
  Result := 0;
  if IsBlockInUse(Block) then
  begin
    MarkBlockFree(Block);
    Result := FreeBlock(Block);
  end;
  if Result = 0 then
    RaiseRunError(InvalidPointerError);
end;

function ReleaseSized(Block: Pointer; Size: PtrUInt): PtrUInt;
begin
  if Size = 0 then
    Exit(0);
  Result := Release(Block);
end;

function Reallocate(var Block: Pointer; Size: PtrUInt): Pointer; public name StockReAllocMem;
var
  Kept: PtrUInt;
begin
  Result := nil;
  if Size > 0 then
  begin
    if (Block <> nil) and not IsBlockInUse(Block) then
      RaiseRunError(InvalidPointerError);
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

function Measure(Block: Pointer): PtrUInt; public name StockMemSize;
begin
  if not IsBlockInUse(Block) then
    RaiseRunError(InvalidPointerError);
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
  Manager.MemSize := @Measure;
  Manager.GetFPCHeapStatus := @DescribeHeap;
  Manager.GetHeapStatus := @DescribeHeapIn32Bits;
  SetMemoryManager(Manager);
end;

end.
