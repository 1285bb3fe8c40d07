{ Faults that a program survives, on every core. }
program CoreFaults;

uses
  SysUtils, BaseUnix, Anoa.Cores, GuestChecks;

var
  Zero: Integer = 0;
  Nowhere: PInteger = nil;
  ReturnInstruction: array[0..0] of Byte = ($C3);

procedure ReadNil;
begin
  Zero := Nowhere^;
end;

procedure WriteFarFromNil;
begin
  Nowhere[100000] := 1;
end;

procedure CallNil;
begin
  TProcedure(Nowhere)();
end;

procedure FaultInStockUnit;
begin
  FillChar(Nowhere^, 100, 0);
end;

procedure WriteCode;
begin
  PByte(@ReadNil)^ := 0;
end;

procedure RunGlobal;
begin
  TProcedure(@ReturnInstruction)();
end;

procedure RunStack;
var
  Code: Byte = $C3;
begin
  TProcedure(@Code)();
end;

procedure RunHeap;
var
  Code: string;
begin
  Code := StringOfChar(#$C3, 10);
  TProcedure(Pointer(Code))();
end;

procedure DivideByZero;
begin
  Zero := 10 div Zero;
end;

procedure DivideExtendedByZero;
var
  Value: Extended;
begin
  Value := Zero;
  Zero := Trunc(1 / Value);
end;

procedure LeaveFreeSection;
var
  Section: TRTLCriticalSection;
begin
  Section := Default(TRTLCriticalSection);
  InitCriticalSection(Section);
  LeaveCriticalSection(Section);
end;

procedure Expect(Action: TProcedure; Expected: ExceptClass);
var
  Caught: string = 'nothing';
begin
  try
    Action();
  except
    Caught := ExceptObject.ClassName;
  end;
  Check(Caught = Expected.ClassName, Format('%s was raised instead of %s', [Caught, Expected.ClassName]));
end;

procedure BadBuffersAreRefused;
var
  Ends: TFilDes = (0, 0);
begin
  FpPipe(Ends);
  Check((FileWrite(Ends[1], Nowhere[100000], 1) < 0) and (FpGetErrno = ESysEFAULT), 'a wild buffer is refused');
  CheckEqual(FileWrite(Ends[1], PChar('constant')^, 1), 1, 'a constant can be written');
  Check((FileRead(Ends[0], PByte(@ReadNil)^, 1) < 0) and (FpGetErrno = ESysEFAULT), 'code cannot be filled');
  FpClose(Ends[0]);
  FpClose(Ends[1]);
end;

procedure FaultsRaise;
const
  BadAccesses: array[1..8] of TProcedure = (@ReadNil, @WriteFarFromNil, @CallNil, @FaultInStockUnit, @WriteCode,
    @RunGlobal, @RunStack, @RunHeap);
var
  Action: TProcedure;
begin
  for Action in BadAccesses do
    Expect(Action, EAccessViolation);
  Expect(@LeaveFreeSection, EThreadError);
  BadBuffersAreRefused;
  Expect(@DivideByZero, EDivByZero);
  Expect(@DivideExtendedByZero, EZeroDivide);
end;

procedure FaultsRaiseOnEveryCore;
var
  Core: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @FaultsRaise);
end;

{ It keeps its sums in registers, while its stack grows by page faults. }
function Sum(Depth: Integer): Double;
var
  Room: array[1..5000] of Byte;
  Index: Integer;
begin
  Result := 0;
  for Index := 1 to 2000 do
  begin
    Result := Result + Sqrt(Index);
    Room[Index] := 0;
  end;
  if Depth > Room[1] then
    Result := Result + Sum(Depth - 1);
end;

{ Long enough for the alarm to ring, and other cores interrupt as they unmap their blocks. }
procedure Calculate(Unused: Pointer);
var
  Expected: Double;
  Began: QWord;
begin
  Expected := Sum(20);
  Began := GetTickCount64;
  repeat
    Check(Sum(20) = Expected, 'floating-point state survives interrupts');
    FreeMem(GetMem(10 shl 20));
  until GetTickCount64 - Began > 250;
end;

procedure FloatsSurviveInterrupts;
var
  Other: TTask;
begin
  Other := Spawn(CoreCount - 1, @Calculate);
  Calculate(nil);
  Other.Join;
end;

begin
  RunWithoutLeaks([@FaultsRaiseOnEveryCore, @FloatsSurviveInterrupts]);
end.
