{ The stock units' way into the kernel: a procedure call where Linux has the syscall instruction. }
unit Rtl.SystemCalls;

{$include anoa.inc}

interface

implementation

uses
  BaseUnix, Kernel.Linux.FileMappings, Kernel.Linux.Table, Rtl.Overrides;

function Call6(Number, A, B, C, D, E, F: PtrInt): PtrInt; public name StockSyscall6;
const
  LargestErrno = 4095;
begin
  Result := SystemCall(A, B, C, D, E, F, Number);
  if (Result < 0) and (Result >= -LargestErrno) then
  begin
    FpSetErrno(-Result);
    Result := -1;
  end;
end;

function Call0(Number: PtrInt): PtrInt; public name StockSyscall0;
begin
  Result := Call6(Number, 0, 0, 0, 0, 0, 0);
end;

function Call1(Number, A: PtrInt): PtrInt; public name StockSyscall1;
begin
  Result := Call6(Number, A, 0, 0, 0, 0, 0);
end;

function Call2(Number, A, B: PtrInt): PtrInt; public name StockSyscall2;
begin
  Result := Call6(Number, A, B, 0, 0, 0, 0);
end;

function Call3(Number, A, B, C: PtrInt): PtrInt; public name StockSyscall3;
begin
  Result := Call6(Number, A, B, C, 0, 0, 0);
end;

function Call4(Number, A, B, C, D: PtrInt): PtrInt; public name StockSyscall4;
begin
  Result := Call6(Number, A, B, C, D, 0, 0);
end;

function Call5(Number, A, B, C, D, E: PtrInt): PtrInt; public name StockSyscall5;
begin
  Result := Call6(Number, A, B, C, D, E, 0);
end;

function Map(Address: Pointer; Size: SizeUInt; Protection, Flags, Descriptor: LongInt; Offset: Int64): Pointer;
  public name StockMmap;
const
  MmapNumber = 9;
begin
  if Flags and MAP_ANONYMOUS = 0 then
    EnableFileMappings;
  Result := Pointer(Call6(MmapNumber, PtrInt(Address), PtrInt(Size), Protection, Flags, Descriptor, Offset));
end;

end.
