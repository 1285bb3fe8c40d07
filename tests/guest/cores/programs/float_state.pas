{ Floating-point registers survive page faults and interrupts. }
program FloatState;

uses
  SysUtils, Anoa.Cores, GuestChecks;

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

{ Long enough for the watchdog to interrupt, and other cores shoot down TLBs as they unmap their blocks. }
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
  RunWithoutLeaks([@FloatsSurviveInterrupts]);
end.
