{ Backtraces without tables. Most stock routines keep no frame pointer, and unwind tables would outweigh
  the kernel. But Free Pascal starts each routine on a 16-byte boundary, with one of few prologues, and
  then leaves the stack pointer alone. So the code itself says how large each frame is. C code is left to
  Kernel.Linux.Unwind. }
unit Kernel.Arch.Unwind;

{$include kernel.inc}

interface

const
  MaxFrames = 32;

type
  { Where a thread stands. }
  TPosition = record
    Instruction: PByte;
    Stack, Frame: PPointer;
  end;

  { Innermost first. Each address lies inside the instruction that was running or calling. }
  TBacktrace = record
    Count: Integer;
    Addresses: array[0..MaxFrames - 1] of CodePointer;
  end;

  TStep = (NoRule, Stepped, Outermost);
  TStepper = function(var Position: TPosition): TStep;
  { Where the image holds this instruction of a shared library; nil if it is none. }
  TLibraryLocator = function(Instruction: PByte): PByte;

procedure InstallTableUnwinder(Locator: TLibraryLocator; Stepper: TStepper);
procedure Unwind(Position: TPosition; out Trace: TBacktrace);
{ Starts in the routine that calls this one, or Skip routines further out. }
procedure CaptureBacktrace(out Trace: TBacktrace; Skip: Integer = 0);
function StartOfRoutine(Instruction: PByte): PByte;
function IsReadable(Slot: PPointer): Boolean;

implementation

uses
  Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Sizes;

const
  RoutineAlignment = 16;
  { The compiler's and the linker's. }
  Padding = [$00, $CC];
  CallRelative = $E8;

type
  TPrologue = record
    { Words between the stack pointer and the return address. }
    Words: SizeInt;
    SetsFramePointer: Boolean;
    { Which of those words, counted from the return address, holds the caller's frame pointer; 0 if none. }
    SavedFramePointer: SizeInt;
  end;

var
  LocateInLibrary: TLibraryLocator;
  StepOutByTables: TStepper;

procedure InstallTableUnwinder(Locator: TLibraryLocator; Stepper: TStepper);
begin
  LocateInLibrary := Locator;
  StepOutByTables := Stepper;
end;

function PlaceInImage(Instruction: PByte): PByte;
begin
  Result := nil;
  if Assigned(LocateInLibrary) then
    Result := LocateInLibrary(Instruction);
  if Result = nil then
    Result := Instruction;
end;

function IsCode(Address: Pointer): Boolean;
begin
  Result := (Address >= @CodeStart + RoutineAlignment) and (Address < @CodeEnd);
end;

function IsReadable(Slot: PPointer): Boolean;
begin
  Result := (PtrUInt(Slot) mod SizeOf(Pointer) = 0) and IsMapped(PtrUInt(Slot));
end;

function FollowsCall(Address: PByte): Boolean;
const
  CallIndirect = $FF;
var
  Length: Integer;
  Copy: PByte;
begin
  if not IsCode(Address) then
  begin
    Copy := PlaceInImage(Address - 1) + 1;
    if Copy = Address then
      Exit(False);
    Address := Copy;
  end;
  for Length in [2, 3, 4, 6, 7] do
    if (Address[-Length] = CallIndirect) and (Address[1 - Length] and $38 = $10) then
      Exit(True);
  Result := Address[-5] = CallRelative;
end;

function HoldsReturnAddress(Slot: PPointer): Boolean;
begin
  Result := IsReadable(Slot) and FollowsCall(Slot^);
end;

{ Reads the part of a prologue that has run when the routine stands at Limit. }
function ReadPrologue(Code, Limit: PByte): TPrologue;
const
  PushRbx = $53;
  PushRbp = $55;
  MoveRspToRbp = $E58948;
  LowerRspByByte = $24648D48;
  LowerRspByLong = $24A48D48;
begin
  Result := Default(TPrologue);
  while Code < Limit do
    if (Code^ in [PushRbx, PushRbp]) or ((Code^ = $41) and (Code[1] in [$54..$57])) then
    begin
      Inc(Result.Words);
      if Code^ = PushRbp then
        Result.SavedFramePointer := Result.Words;
      Inc(Code, 1 + Ord(Code^ = $41));
    end
    else
    begin
      if (PDWord(Code)^ and $FFFFFF = MoveRspToRbp) and (Result.SavedFramePointer = 1) then
        Result.SetsFramePointer := True
      else if (PDWord(Code)^ = LowerRspByByte) and (ShortInt(Code[4]) < 0) then
        Dec(Result.Words, ShortInt(Code[4]) div SizeOf(Pointer))
      else if (PDWord(Code)^ = LowerRspByLong) and (PLongInt(Code + 4)^ < 0) then
        Dec(Result.Words, PLongInt(Code + 4)^ div SizeOf(Pointer));
      Break;
    end;
end;

{ A routine starts after a return and padding, or with a prologue after whatever can end another routine. }
function StartOfRoutine(Instruction: PByte): PByte;
const
  Return = $C3;
  Jump = $E9;
var
  Gap: Integer;
begin
  Result := PByte(RoundDown(PtrUInt(Instruction), RoutineAlignment));
  while IsCode(Result) do
  begin
    Gap := 0;
    while (Gap < RoutineAlignment - 1) and (Result[-1 - Gap] in Padding) do
      Inc(Gap);
    { Four zeroes or fewer may be an operand. }
    if (Gap > 4) and (Result[-1 - Gap] = Return) then
      Exit;
    if ((Gap > 0) or (Result[-1] = Return) or (Result[-5] in [CallRelative, Jump]))
      and (ReadPrologue(Result, Result + 1).Words > 0) then
      Exit;
    Dec(Result, RoutineAlignment);
  end;
end;

{ A routine without a prologue can be overlooked. It shows by the call on top of the stack that leads to it. }
function IsInBareRoutine(const Position: TPosition; Start: PByte): Boolean;
var
  Return, Target: PByte;
begin
  if not HoldsReturnAddress(Position.Stack) then
    Exit(False);
  Return := Position.Stack^;
  if not IsCode(Return) then
    Exit(False);
  Target := Return + PLongInt(Return - 4)^;
  Result := (Return[-5] = CallRelative) and (Target > Start) and (Target <= Position.Instruction);
end;

{ Nil at the outermost routine. }
function FindReturnSlot(var Position: TPosition): PPointer;
const
  SearchWords = 64;
var
  Start: PByte;
  Prologue: TPrologue;
  Index: Integer;
begin
  Result := Position.Stack;
  if IsCode(Position.Instruction) then
  begin
    Start := StartOfRoutine(Position.Instruction);
    if IsInBareRoutine(Position, Start) then
      Exit;
    Prologue := ReadPrologue(Start, Position.Instruction);
    if Prologue.SetsFramePointer then
      Result := Position.Frame + 1
    else
      Result := Position.Stack + Prologue.Words;
    if (Result >= Position.Stack) and IsReadable(Result) and ((Result^ = nil) or FollowsCall(Result^)) then
    begin
      if (Prologue.SavedFramePointer > 0) and IsReadable(Result - Prologue.SavedFramePointer) then
        Position.Frame := Result[-Prologue.SavedFramePointer];
      if Result^ <> nil then
        Exit;
      if Prologue.Words > 0 then
        Exit(nil);
    end;
  end;
  { Assembly, an epilogue or a wild jump: take the nearest word that looks right. }
  for Index := 0 to SearchWords do
    if HoldsReturnAddress(Position.Stack + Index) then
      Exit(Position.Stack + Index);
  Result := nil;
end;

function StepOut(var Position: TPosition): Boolean;
var
  Slot: PPointer;
begin
  if Assigned(StepOutByTables) then
    case StepOutByTables(Position) of
      Stepped: Exit(True);
      Outermost: Exit(False);
    end;
  Slot := FindReturnSlot(Position);
  Result := Slot <> nil;
  if Result then
  begin
    Position.Instruction := Slot^ - 1;
    Position.Stack := Slot + 1;
  end;
end;

procedure Unwind(Position: TPosition; out Trace: TBacktrace);
begin
  Trace.Count := 0;
  repeat
    Trace.Addresses[Trace.Count] := PlaceInImage(Position.Instruction);
    Inc(Trace.Count);
  until (Trace.Count = MaxFrames) or not StepOut(Position);
end;

procedure ReadOwnPosition(out Position: TPosition); assembler; nostackframe;
asm
  movq (%rsp), %rax
  movq %rax, TPosition.Instruction(%rdi)
  leaq 8(%rsp), %rax
  movq %rax, TPosition.Stack(%rdi)
  movq %rbp, TPosition.Frame(%rdi)
end;

procedure CaptureBacktrace(out Trace: TBacktrace; Skip: Integer);
var
  Position: TPosition;
begin
  ReadOwnPosition(Position);
  while (Skip >= 0) and StepOut(Position) do
    Dec(Skip);
  Unwind(Position, Trace);
end;

end.
