{ The memory map.

    0              nothing: a nil access faults
    1 MiB          code, constants and the kernel's data, where they were loaded
    1 GiB          the program's globals
    512 GiB        the direct map: all RAM and devices, on 2 MiB pages. Kernel pages and objects live here.
    1 TiB          devices whose addresses are too high for the direct map
    32 TiB         the program's heap: 512 GiB for each core
    64 TiB         stacks, with their thread variables on top: 1 TiB for each core }
unit Kernel.Arch.Layout;

{$include kernel.inc}

interface

uses
  Kernel.Base.Sizes;

const
  TrampolineAddress = 32 * KiB;
  DirectMapStart = 512 * GiB;
  DirectMapSize = 512 * GiB;
  HighDevicesStart = 1 * TiB;
  HeapsStart = 32 * TiB;
  HeapRangeSize = 512 * GiB;
  StacksStart = 64 * TiB;
  StackRangeSize = 1 * TiB;
  StacksEnd = 128 * TiB;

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
function DirectAddress(Physical: QWord): Pointer; inline;

implementation

function PhysicalAddress(P: Pointer): QWord;
begin
  Result := PtrUInt(P) - DirectMapStart;
end;

function DirectAddress(Physical: QWord): Pointer;
begin
  Result := Pointer(Physical + DirectMapStart);
end;

end.
