{ The processor's instructions that Pascal has no word for. }
unit Kernel.Arch.Cpu;

{$include kernel.inc}

interface

type
  TCpuIdentity = record
    Eax, Ebx, Ecx, Edx: DWord;
  end;

{ x86 lets only one reordering happen: a load may pass an earlier store. This prevents it; towards other
  cores, so does every Interlocked routine. Being a call, it also holds the compiler back. }
procedure FullBarrier;
{ Inside a loop that waits for another core. }
procedure Pause;

function ReadPort8(Port: Word): Byte;
function ReadPort16(Port: Word): Word;
function ReadPort32(Port: Word): DWord;
procedure WritePort8(Port: Word; Value: Byte);
procedure WritePort16(Port: Word; Value: Word);
procedure WritePort32(Port: Word; Value: DWord);

function Identify(Leaf: DWord): TCpuIdentity;
function ReadModelRegister(Register: DWord): QWord;
procedure WriteModelRegister(Register: DWord; Value: QWord);
{ Sets bits in CR4. }
procedure EnableExtensions(Bits: QWord);
function ReadCycleCounter: QWord;
{ Not before the loads that precede it. }
function ReadCycleCounterInOrder: QWord;
{ False if the processor has no generator, or if that keeps failing. }
function ReadHardwareRandom(out Value: QWord): Boolean;

{ Stacks get their pages when they first touch them. This takes that fault now for the next 2 KiB. }
procedure TouchStack;
{ Starts a section that nothing on this core interrupts, and returns what RestoreInterrupts needs.
  The outermost one touches the stack, so that a short section takes no fault either. }
function DisableInterrupts: Boolean;
procedure RestoreInterrupts(WereEnabled: Boolean);
{ Call it with interrupts disabled: it enables them and halts in one step, so none is missed. }
procedure HaltUntilInterrupt;
procedure HaltForever; noreturn;

implementation

procedure FullBarrier; assembler; nostackframe;
asm
  mfence
  { QEMU 7.2 emulates a single core without any fence, although its devices run on another thread of the host.
    A kick or an interrupt then gets lost now and then, for good. But it takes a lock to read the counter. }
  rdtsc
end;

procedure Pause; assembler; nostackframe; public name 'anoa_pause';
asm
  pause
end;

function ReadPort8(Port: Word): Byte; assembler; nostackframe;
asm
  movl %edi, %edx
  xorl %eax, %eax
  inb %dx, %al
end;

function ReadPort16(Port: Word): Word; assembler; nostackframe;
asm
  movl %edi, %edx
  xorl %eax, %eax
  inw %dx, %ax
end;

function ReadPort32(Port: Word): DWord; assembler; nostackframe;
asm
  movl %edi, %edx
  inl %dx, %eax
end;

procedure WritePort8(Port: Word; Value: Byte); assembler; nostackframe;
asm
  movl %edi, %edx
  movl %esi, %eax
  outb %al, %dx
end;

procedure WritePort16(Port: Word; Value: Word); assembler; nostackframe;
asm
  movl %edi, %edx
  movl %esi, %eax
  outw %ax, %dx
end;

procedure WritePort32(Port: Word; Value: DWord); assembler; nostackframe;
asm
  movl %edi, %edx
  movl %esi, %eax
  outl %eax, %dx
end;

procedure ReadIdentity(Leaf: DWord; out Identity: TCpuIdentity); assembler; nostackframe;
asm
  pushq %rbx
  movl %edi, %eax
  xorl %ecx, %ecx
  cpuid
  movl %eax, TCpuIdentity.Eax(%rsi)
  movl %ebx, TCpuIdentity.Ebx(%rsi)
  movl %ecx, TCpuIdentity.Ecx(%rsi)
  movl %edx, TCpuIdentity.Edx(%rsi)
  popq %rbx
end;

function Identify(Leaf: DWord): TCpuIdentity;
begin
  ReadIdentity(Leaf, Result);
end;

function ReadModelRegister(Register: DWord): QWord; assembler; nostackframe;
asm
  movl %edi, %ecx
  rdmsr
  shlq $32, %rdx
  orq %rdx, %rax
end;

procedure WriteModelRegister(Register: DWord; Value: QWord); assembler; nostackframe;
asm
  movl %edi, %ecx
  movl %esi, %eax
  movq %rsi, %rdx
  shrq $32, %rdx
  wrmsr
end;

procedure EnableExtensions(Bits: QWord); assembler; nostackframe;
asm
  movq %cr4, %rax
  orq %rdi, %rax
  movq %rax, %cr4
end;

function ReadCycleCounterInOrder: QWord; assembler; nostackframe;
asm
  lfence
  jmp ReadCycleCounter
end;

function ReadCycleCounter: QWord; assembler; nostackframe;
asm
  rdtsc
  shlq $32, %rdx
  orq %rdx, %rax
end;

function TryHardwareRandom(out Value: QWord): Boolean; assembler; nostackframe;
asm
  .byte 0x48, 0x0f, 0xc7, 0xf0  { rdrand %rax }
  movq %rax, (%rdi)
  setc %al
end;

function ReadHardwareRandom(out Value: QWord): Boolean;
const
  HasGenerator = 1 shl 30;
var
  Attempt: Integer;
begin
  Value := 0;
  if Identify(1).Ecx and HasGenerator <> 0 then
    for Attempt := 1 to 10 do
      if TryHardwareRandom(Value) then
        Exit(True);
  Result := False;
end;

procedure TouchStack; assembler; nostackframe;
asm
  movq %rsp, %rax
  movq -2048(%rax), %rax
end;

function DisableInterrupts: Boolean; assembler; nostackframe;
asm
  pushfq
  popq %rax
  shrl $9, %eax
  andl $1, %eax
  { A fault here, inside an outer section, is just what that one has ruled out. }
  jz .LDone
  movq %rsp, %rdx
  movq -2048(%rdx), %rdx
  cli
.LDone:
end;

procedure RestoreInterrupts(WereEnabled: Boolean); assembler; nostackframe;
asm
  testb %dil, %dil
  jz .LDone
  sti
.LDone:
end;

procedure HaltUntilInterrupt; assembler; nostackframe;
asm
  sti
  hlt
end;

procedure HaltForever; assembler; nostackframe;
asm
.LAgain:
  cli
  hlt
  jmp .LAgain
end;

end.
