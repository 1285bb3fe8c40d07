{ What a fault or an interrupt means (Intel SDM 3A, chapter 6). traps.s calls in here. }
unit Kernel.Arch.Traps;

{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Apic, Kernel.Arch.Copy, Kernel.Arch.Cpu, Kernel.Arch.Interrupts, Kernel.Arch.Layout, Kernel.Arch.Unwind,
  Kernel.Base.Sizes, Kernel.Base.Text, Kernel.Boot.Faults, Kernel.Mem.Stacks, Kernel.Sched.Threads,
  Kernel.Sched.Watchdog, Kernel.Smp.Ipi;

const
  DivideError = 0;
  NonMaskable = 2;
  Breakpoint = 3;
  InvalidOpcode = 6;
  PageFault = 14;
  X87Error = 16;
  SseError = 19;

  InterruptsEnabled = 1 shl 9;

type
  TFloatState = record
    X87Control, X87Status: Word;
    X87Tags: Byte;
    Unused: array[1..19] of Byte;
    SseStatus: DWord;
    Registers: array[1..492] of Byte;
  end;

  TTrapFrame = record
    Float: TFloatState;
    Rbp, R11, R10, R9, R8, Rdi, Rsi, Rdx, Rcx, Rax: QWord;
    Vector, ErrorCode: QWord;
    Rip, Cs, Flags, Rsp, Ss: QWord;
  end;

function FaultAddress: PtrUInt; assembler; nostackframe;
asm
  movq %cr2, %rax
end;

function PositionOf(const Frame: TTrapFrame): TPosition;
begin
  Result.Instruction := Pointer(Frame.Rip);
  Result.Stack := Pointer(Frame.Rsp);
  Result.Frame := Pointer(Frame.Rbp);
end;

{ Both units keep six error flags in the same order. They are cleared, or the fault would come back. }
function TakeFloatFault(var Frame: TTrapFrame): TFault;
const
  AllErrors = $3F;
  DivisionError = 1 shl 2;
  SseMaskShift = 7;
  Faults: array[0..5] of TFault = (InvalidFloat, FloatUnderflow, FloatDivision, FloatOverflow, FloatUnderflow,
    InvalidFloat);
var
  Errors: DWord;
begin
  if Frame.Vector = X87Error then
    Errors := Frame.Float.X87Status and not Frame.Float.X87Control and AllErrors
  else
    Errors := Frame.Float.SseStatus and not (Frame.Float.SseStatus shr SseMaskShift) and AllErrors;
  Result := InvalidFloat;
  { A division by zero tends to bring an invalid operation after it. }
  if Errors and DivisionError <> 0 then
    Result := FloatDivision
  else if Errors <> 0 then
    Result := Faults[BsfDWord(Errors)];
  Frame.Float.SseStatus := Frame.Float.SseStatus and not DWord(AllErrors);
end;

function Classify(var Frame: TTrapFrame): TFault;
begin
  case Frame.Vector of
    DivideError: Result := IntegerDivision;
    Breakpoint, InvalidOpcode: Result := IllegalInstruction;
    X87Error, SseError: Result := TakeFloatFault(Frame);
  else
    Result := BadAccess;
  end;
end;

{ Only the program's own code can go on: the kernel may have been in the middle of something. }
function ProgramCanRecover(const Frame: TTrapFrame): Boolean;
begin
  Result := Assigned(RaiseFault) and (Frame.Flags and InterruptsEnabled <> 0) and CurrentThread^.RunsProgram
    and ((Frame.Rip < PtrUInt(@CodeStart)) or (Frame.Rip >= PtrUInt(@KernelCodeEnd)));
end;

{ Makes the thread resume as if it had called RaiseFault. }
procedure Redirect(var Frame: TTrapFrame; Fault: TFault);
const
  RedZone = 128;
begin
  Unwind(PositionOf(Frame), LastFaultTrace.Here^);
  Frame.Rsp := RoundDown(Frame.Rsp - RedZone, 16) - SizeOf(Pointer);
  Frame.Rip := PtrUInt(RaiseFault);
  Frame.Rdi := Ord(Fault);
  Frame.Float.X87Status := 0;
  Frame.Float.X87Tags := 0;
end;

function Intervened(var Frame: TTrapFrame; Cause: TTrapCause; Address: PtrUInt): Boolean;
var
  Position: TPosition;
begin
  Position := PositionOf(Frame);
  Result := Assigned(Intervene) and Intervene(Cause, Address, Position, Frame.Flags and InterruptsEnabled <> 0);
  Frame.Rip := PtrUInt(Position.Instruction);
  Frame.Rsp := PtrUInt(Position.Stack);
end;

{ True if the access can be tried again. }
function ResolvePageFault(var Frame: TTrapFrame; Address: PtrUInt): Boolean;
const
  PageWasPresent = 1;
  AccessWasWrite = 2;
begin
  if Frame.ErrorCode and PageWasPresent <> 0 then
    Exit((Frame.ErrorCode and AccessWasWrite <> 0) and Intervened(Frame, WroteToReadOnly, Address));
  Result := True;
  case GrowStack(Address, Frame.Rsp) of
    Grown: Intervened(Frame, StackGrew, Address);
    NotAStack: Result := False;
    Overflown:
      if not Intervened(Frame, StackOverflowed, Address) then
        PanicAt(PositionOf(Frame), ['stack overflow'], StackOverflowCode);
    NoPageLeft:
      if not Intervened(Frame, FoundNoPage, Address) then
        PanicAt(PositionOf(Frame), ['out of memory for a page of stack'], OutOfMemoryCode);
  end;
end;

procedure HandleFault(var Frame: TTrapFrame);
var
  Address: PtrUInt = 0;
  Fault: TFault;
begin
  if Frame.Vector = PageFault then
  begin
    Address := FaultAddress;
    if ResolvePageFault(Frame, Address) then
      Exit;
  end;
  if FixUpCopy(Frame.Rip) then
    Exit;
  Fault := Classify(Frame);
  if ProgramCanRecover(Frame) then
    Redirect(Frame, Fault)
  else if not Intervened(Frame, FaultedInKernel, Address) then
    PanicAt(PositionOf(Frame), ['panic: ', FaultNames[Fault], ' inside the kernel (trap ', Frame.Vector, ', address ',
      Hex(Address), ')'], PanicCode);
end;

procedure HandleInterrupt(var Frame: TTrapFrame);
begin
  case Frame.Vector of
    AlarmVector:
      begin
        HandleAlarm(PositionOf(Frame));
        Intervened(Frame, AlarmRang, 0);
      end;
    WakeVector: ;
    IpiCallVector: ServeIpiCalls;
    SpuriousVector: Exit;
  else
    DispatchDeviceInterrupt(Frame.Vector);
  end;
  EndInterrupt;
end;

procedure HandleTrap(var Frame: TTrapFrame); public name 'anoa_trap';
begin
  if Frame.Vector >= AlarmVector then
    HandleInterrupt(Frame)
  else if Frame.Vector <> NonMaskable then
    HandleFault(Frame)
  else if MachineIsEnding then
    HaltForever;
end;

end.
