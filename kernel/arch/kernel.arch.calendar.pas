{ The PC's battery clock (MC146818), which knows the date to the second. }
unit Kernel.Arch.Calendar;

{$include kernel.inc}

interface

{ Seconds since 1970, UTC; 0 if the machine has no such clock. }
function ReadCalendarSeconds: Int64;

implementation

uses
  Kernel.Arch.Cpu;

type
  TField = (Seconds = 0, Minutes = 2, Hours = 4, DayOfMonth = 7, MonthOfYear = 8, YearOfCentury = 9);

{ Two decimal digits in a byte. }
function ReadField(Field: TField): Int64;
const
  SelectPort = $70;
  DataPort = $71;
var
  Digits: Byte;
begin
  WritePort8(SelectPort, Ord(Field));
  Digits := ReadPort8(DataPort);
  Result := Digits div 16 * 10 + Digits mod 16;
end;

function ReadOnce: Int64;
const
  DaysBefore: array[1..12] of Word = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334);
var
  Year, Month, Days: Int64;
begin
  Year := 2000 + ReadField(YearOfCentury);
  Month := ReadField(MonthOfYear);
  if (Month < 1) or (Month > 12) then
    Exit(0);
  { Every fourth year from 1972 to 2096 is a leap year. }
  Days := (Year - 1970) * 365 + (Year - 1969) div 4 + DaysBefore[Month] + ReadField(DayOfMonth) - 1;
  if (Year mod 4 = 0) and (Month > 2) then
    Inc(Days);
  Result := ((Days * 24 + ReadField(Hours)) * 60 + ReadField(Minutes)) * 60 + ReadField(Seconds);
end;

function ReadCalendarSeconds: Int64;
begin
  { The clock may tick between two fields. }
  repeat
    Result := ReadOnce;
  until Result = ReadOnce;
end;

end.
