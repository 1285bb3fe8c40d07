{ AVX works, and a handler keeps its registers through a page fault and through preemption by a thread that uses them. }
program SandboxAvx;

uses
  SysUtils, Cpu, Anoa.Cores, GuestChecks, IsolatedCalls;

{$warn 6058 off: some stock routines are marked inline but cannot be inlined}

type
  TVectors = array[0..2, 0..3] of QWord;

var
  { It points into a stack, which the sandbox has no copy of. }
  RivalTurns: PInt64;
  Untouched: array[0..2047] of QWord;
  Done: Boolean;

{ Holds the vectors in registers until the rival has had three turns. }
procedure Hold(constref Before: TVectors; out After: TVectors; Turns: PInt64; Fresh: PQWord); assembler; nostackframe;
asm
  vmovdqu (%rdi), %ymm0
  vmovdqu 32(%rdi), %ymm7
  vmovdqu 64(%rdi), %ymm15
  movq (%rdx), %rax
  movq %rax, (%rcx)
  addq $3, %rax
.LWait:
  cmpq %rax, (%rdx)
  jl .LWait
  vmovdqu %ymm0, (%rsi)
  vmovdqu %ymm7, 32(%rsi)
  vmovdqu %ymm15, 64(%rsi)
end;

procedure Spoil; assembler; nostackframe;
asm
  vcmpps $15, %ymm0, %ymm0, %ymm0
  vmovaps %ymm0, %ymm7
  vmovaps %ymm0, %ymm15
end;

procedure Handle;
var
  Before, After: TVectors;
  Index: Integer;
begin
  for Index := 0 to 11 do
    Before[Index div 4, Index mod 4] := 1000 + Index;
  Hold(Before, After, RivalTurns, @Untouched[1024]);
  Check(CompareMem(@Before, @After, SizeOf(Before)), 'the registers are kept');
end;

procedure Rival(Unused: Pointer);
begin
  repeat
    Spoil;
    Inc(RivalTurns^);
    Sleep(1);
  until Done;
end;

procedure Run;
var
  Turns: Int64 = 0;
  Task: TTask;
begin
  RivalTurns := @Turns;
  StartIsolated(@Handle);
  Task := Spawn(CoreCount - 1, @Rival, nil);
  Check(RunIsolated, 'the handler returns');
  Done := True;
  Task.Join;
end;

begin
  Check(AvxSupport, 'the stock unit finds AVX');
  Run;
  WriteLn('finished');
end.
