{ The memory map. The low half belongs to the process:

    0                      nothing: a nil access faults
    64 KiB                 mappings at an address of the program's choice
    32 TiB                 a Pascal program's heap: 512 GiB for each core
    64 TiB                 mappings, from 128 TiB downwards

  The high half is the same in every address space, but for the program's globals:

    $FFFF888000000000      the direct map: all RAM and devices, on 2 MiB pages. Kernel pages and objects live here.
    $FFFF890000000000      devices whose addresses are too high for the direct map
    $FFFFA00000000000      stacks, with their thread variables on top: 1 TiB for each core
    $FFFFFFFF80100000      the image: code, constants and the kernel's data, loaded at 1 MiB
    $FFFFFFFFC0000000      a Pascal program's globals, which its code reaches by 32-bit offsets }
unit Kernel.Arch.Layout;

{$include kernel.inc}

interface

uses
  Kernel.Base.Sizes;

const
  TrampolineAddress = 32 * KiB;

  { These are unsigned, or a sum with one would make the compiler compare addresses as signed numbers. }
  LowestMapping = 64 * KiB;
  HeapsStart = QWord(32 * TiB);
  HeapRangeSize = QWord(512 * GiB);
  HeapsEnd = QWord(64 * TiB);
  { As on Linux, the last page is left out. }
  LowHalfEnd = QWord(128 * TiB - PageSize);

  HighHalfStart = QWord($FFFF800000000000);
  DirectMapStart = QWord($FFFF888000000000);
  DirectMapSize = QWord(512 * GiB);
  HighDevicesStart = QWord($FFFF890000000000);
  StacksStart = QWord($FFFFA00000000000);
  StackRangeSize = QWord(1 * TiB);
  StacksEnd = QWord($FFFFE00000000000);
  { boot.s and image.ld know it too. }
  ImageBase = QWord($FFFFFFFF80000000);

var
  { Only their addresses count; image.ld places them. }
  CodeStart: Byte; external name 'anoa_code_start';
  KernelCodeEnd: Byte; external name 'anoa_kernel_code_end';
  GlueCodeEnd: Byte; external name 'anoa_glue_code_end';
  SystemUnitCodeEnd: Byte; external name 'anoa_system_code_end';
  CodeEnd: Byte; external name 'anoa_code_end';
  ConstantsStart: Byte; external name 'anoa_constants_start';
  KernelDataStart: Byte; external name 'anoa_kernel_data_start';
  KernelDataEnd: Byte; external name 'anoa_kernel_data_end';
  ProgramDataStart: Byte; external name 'anoa_program_data_start';
  ProgramDataEnd: Byte; external name 'anoa_program_data_end';

{ Of a page or an object in the direct map; not of a global or a stack. }
function PhysicalAddress(P: Pointer): QWord; inline;
{ Of the image's code, its constants, or a global of the kernel's. }
function PhysicalAddressInImage(P: Pointer): QWord; inline;
function DirectAddress(Physical: QWord): Pointer; inline;
{ Whether the range lies where mappings may. }
function IsMappable(Start, Size: PtrUInt): Boolean;
{ Whether each process has memory of its own there. }
function IsProcessMemory(Address: PtrUInt): Boolean; inline;

implementation

function PhysicalAddress(P: Pointer): QWord;
begin
  Result := PtrUInt(P) - DirectMapStart;
end;

function PhysicalAddressInImage(P: Pointer): QWord;
begin
  Result := PtrUInt(P) - ImageBase;
end;

function DirectAddress(Physical: QWord): Pointer;
begin
  Result := Pointer(Physical + DirectMapStart);
end;

function IsMappable(Start, Size: PtrUInt): Boolean;
begin
  Result := (Size <= LowHalfEnd) and (Start <= LowHalfEnd - Size)
    and ((Start >= HeapsEnd) or (Start + Size <= HeapsStart));
end;

function IsProcessMemory(Address: PtrUInt): Boolean;
begin
  Result := (Address < LowHalfEnd) or (Address >= PtrUInt(@ProgramDataStart)) and (Address < PtrUInt(@ProgramDataEnd));
end;

end.
