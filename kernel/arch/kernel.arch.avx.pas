{ AVX for programs. A call preserves no vector register, so a switch between threads saves none. The kernel uses only
  SSE, which leaves the registers' upper halves alone, so a trap need not save those either. That leaves a trap that
  lets other threads run. }
unit Kernel.Arch.Avx;

{$include kernel.inc}

interface

type
  TUpperHalves = record
  strict private
    { An XSAVE area as far as AVX goes (Intel SDM 1, 13.4), and room to align it. }
    FRoom: array[1..512 + 64 + 256 + 63] of Byte;
  public
    procedure Save;
    procedure Restore;
  end;

{ On each core. }
procedure EnableAvx;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Features;

const
  X87State = 1;
  SseState = 2;
  AvxState = 4;

procedure AllowStates; assembler; nostackframe;
asm
  xorl %ecx, %ecx
  xorl %edx, %edx
  movl $X87State + SseState + AvxState, %eax
  .byte 0x0f, 0x01, 0xd1  { xsetbv }
end;

procedure EnableAvx;
const
  Xsave = 1 shl 18;
begin
  if not (HasAvx in Features) then
    Exit;
  EnableExtensions(Xsave);
  AllowStates;
end;

{ Halves that are left in use slow other threads' SSE down. }
procedure SaveAndClear(Area: Pointer); assembler; nostackframe;
asm
  xorl %edx, %edx
  movl $AvxState, %eax
  .byte 0x0f, 0xae, 0x27  { xsave (%rdi) }
  { The header tells whether they are. }
  testb $AvxState, 512(%rdi)
  jz .LDone
  vzeroupper
.LDone:
end;

procedure Load(Area: Pointer); assembler; nostackframe;
asm
  xorl %edx, %edx
  movl $AvxState, %eax
  .byte 0x0f, 0xae, 0x2f  { xrstor (%rdi) }
end;

procedure TUpperHalves.Save;
begin
  if not (HasAvx in Features) then
    Exit;
  { Saving leaves most of the area's header as it is, and restoring wants zeroes there. }
  FillChar(FRoom, SizeOf(FRoom), 0);
  SaveAndClear(Align(@FRoom, 64));
end;

procedure TUpperHalves.Restore;
begin
  if HasAvx in Features then
    Load(Align(@FRoom, 64));
end;

end.
