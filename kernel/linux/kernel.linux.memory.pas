{ The system calls for mapping memory. A mapping is a large block of the heap, less its first page. Only private,
  anonymous ones at no fixed place exist. }
unit Kernel.Linux.Memory;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno;

function SysMmap(Address: PtrUInt; Size: SizeInt; Protection, Flags: LongInt): TResult;
function SysMunmap(Address: PtrUInt; Size: SizeInt): TResult;
function SysMadvise: TResult;

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes, Kernel.Mem.Heap, Kernel.Mem.Slabs;

function SysMmap(Address: PtrUInt; Size: SizeInt; Protection, Flags: LongInt): TResult;
const
  MAP_FIXED = $10;
  MAP_ANONYMOUS = $20;
var
  Block: PByte;
begin
  if Flags and (MAP_ANONYMOUS or MAP_FIXED) <> MAP_ANONYMOUS then
    Exit(-ENODEV);
  if (Size <= 0) or (Size > HeapRangeSize) then
    Exit(-EINVAL);
  Block := AllocateBlock(Size + PageSize + LargestSmallBlock);
  if Block = nil then
    Exit(-ENOMEM);
  PPtrInt(Block)^ := PagesFor(Size);
  Result := RoundUp(PtrUInt(Block), PageSize);
  FillChar(Pointer(Result)^, PagesFor(Size) * PageSize, 0);
end;

{ A part of a mapping stays mapped. }
function SysMunmap(Address: PtrUInt; Size: SizeInt): TResult;
var
  Block: PPtrInt;
begin
  Block := Pointer(Address) - PageSize + SlabHeaderSize;
  if IsLargeBlock(Block) and (Block^ = PagesFor(Size)) then
    FreeBlock(Block);
  Result := Success;
end;

function SysMadvise: TResult;
begin
  Result := Success;
end;

end.
