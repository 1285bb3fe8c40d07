{ The kernel lies in the high half, where no call changes its pages, and the low half is the program's to map. }
program MemoryKernel;

uses
  BaseUnix, Kernel.Arch.Layout, Kernel.Base.Sizes, Kernel.Mem.Pages, GuestChecks, Mapped;

const
  MADV_DONTNEED = 4;

function MapAt(Address: PtrUInt): PByte;
begin
  Result := FpMmap(Pointer(Address), Page, ReadWrite, MAP_PRIVATE or MAP_ANONYMOUS or MAP_FIXED, -1, 0);
end;

procedure CheckRefused(Inside: Pointer);
var
  Start: Pointer;
begin
  Start := Pointer(RoundDown(PtrUInt(Inside), Page));
  CheckEqual(Protect(Start, Page, PROT_NONE), ESysEACCES, 'mprotect');
  CheckEqual(Advise(Start, Page, MADV_DONTNEED), ESysEINVAL, 'madvise');
  Check((FpMunmap(Start, Page) = -1) and (MapAt(PtrUInt(Start)) = MAP_FAILED), 'munmap and mmap');
end;

procedure CheckStackRefused;
var
  Local: Integer;
begin
  CheckRefused(@Local);
end;

const
  { A Linux executable's code, Go's arena, and the top of the stack. }
  Expected: array[1..3] of PtrUInt = ($400000, $C000000000, $7FFFFFFFE000);
var
  Address: PtrUInt;
  Block: PByte;
begin
  Check((PtrUInt(@CodeStart) >= HighHalfStart) and (PtrUInt(AllocatePage) >= HighHalfStart), 'the high half');
  CheckRefused(@CodeStart);
  CheckRefused(@KernelDataStart);
  CheckRefused(AllocatePage);
  CheckStackRefused;
  for Address in Expected do
    Check((PtrUInt(MapAt(Address)) = Address) and CanWrite(Pointer(Address)), 'what Linux programs expect is free');
  Check(MapAt(0) = MAP_FAILED, 'a nil access always faults');
  Check(MapAt(RoundDown(PtrUInt(@Address), Page)) = MAP_FAILED, 'the globals keep their pages');
  Block := Align(GetMem(2 * Page), Page);
  Check((FpMunmap(Block, Page) = -1) and (MapAt(PtrUInt(Block)) = MAP_FAILED), 'the heap keeps its pages');
  WriteLn('finished');
end.
