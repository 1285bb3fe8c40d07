{ Faults that a program survives, on every core. }
program FaultExceptions;

uses
  SysUtils, Anoa.Cores, GuestChecks;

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

begin
  RunWithoutLeaks([@FaultsRaiseOnEveryCore]);
end.
