{ What the processor holds for the running core and thread, and the switch from one thread to another. }
unit Kernel.Arch.Context;

{$include kernel.inc}

interface

type
  { A thread that is not running: its registers lie on its stack. }
  TContext = record
    StackPointer: Pointer;
  end;

  TCRoutine = function(Argument: Pointer): Pointer; cdecl;

{ Makes ThisCore give that core's record. }
procedure EnterCore(Index: Integer);
function ThreadVariableAddress(Offset: DWord): Pointer;
{ FS, by which C finds its thread's variables. }
procedure LoadThreadPointer(Address: PtrUInt);

{ A context that starts in Entry, which must not return. }
function NewContext(StackTop: Pointer; Entry: TProcedure): TContext;
procedure SwitchContext(out Previous: TContext; const Next: TContext);
{ Leaves the current stack for good. }
procedure JumpOntoStack(StackPointer: Pointer; Entry: TProcedure); noreturn;
function CallOnStack(StackTop: Pointer; Routine: TCRoutine; Argument: Pointer): Pointer;
  external name 'anoa_call_on_stack';

implementation

uses
  Kernel.Arch.Cpu, Kernel.Base.Cores;

type
  { The registers that a call preserves (System V AMD64 ABI, 3.2.1), as SwitchContext pushes them. }
  PSavedRegisters = ^TSavedRegisters;
  TSavedRegisters = record
    SseControl: DWord;
    X87Control: Word;
    R15, R14, R13, R12, Rbx, Rbp: QWord;
    ResumeAt: TProcedure;
    { A return address of nil ends every backtrace. }
    Caller: Pointer;
  end;

procedure EnterCore(Index: Integer);
const
  GsBaseRegister = $C0000101;
begin
  CoreRecords[Index]^.Itself := CoreRecords[Index];
  WriteModelRegister(GsBaseRegister, PtrUInt(CoreRecords[Index]));
end;

function ReadCoreRecord: PCore; assembler; nostackframe; public name 'anoa_this_core';
asm
  .byte 0x65, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0  { movq %gs:0, %rax, which the built-in assembler warns of }
end;

function ThreadVariableAddress(Offset: DWord): Pointer; assembler; nostackframe;
asm
  movl %edi, %eax
  .byte 0x65, 0x48, 0x03, 0x04, 0x25, 8, 0, 0, 0  { addq %gs:8, %rax }
end;

procedure LoadThreadPointer(Address: PtrUInt);
const
  FsBaseRegister = $C0000100;
begin
  ThisCore^.ThreadPointer := Address;
  WriteModelRegister(FsBaseRegister, Address);
end;

function NewContext(StackTop: Pointer; Entry: TProcedure): TContext;
const
  SseErrorsMasked = $1F80;
  X87ErrorsMasked = $037F;
var
  Saved: PSavedRegisters;
begin
  Saved := StackTop - SizeOf(TSavedRegisters);
  Saved^.SseControl := SseErrorsMasked;
  Saved^.X87Control := X87ErrorsMasked;
  Saved^.Rbp := 0;
  Saved^.ResumeAt := Entry;
  Saved^.Caller := nil;
  Result.StackPointer := Saved;
end;

procedure SwitchContext(out Previous: TContext; const Next: TContext); assembler; nostackframe;
asm
  pushq %rbp
  pushq %rbx
  pushq %r12
  pushq %r13
  pushq %r14
  pushq %r15
  pushq $0
  stmxcsr (%rsp)
  fnstcw 4(%rsp)
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  ldmxcsr (%rsp)
  { An x87 error flag left by a thread that masks it must not fault in one that does not. }
  fnclex
  fldcw 4(%rsp)
  popq %rax
  popq %r15
  popq %r14
  popq %r13
  popq %r12
  popq %rbx
  popq %rbp
end;

procedure JumpOntoStack(StackPointer: Pointer; Entry: TProcedure); assembler; nostackframe;
asm
  movq %rdi, %rsp
  xorl %ebp, %ebp
  jmp *%rsi
end;

end.
