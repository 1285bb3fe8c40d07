{ Gives the unit Dos the offset that belongs to each date. }
unit Rtl.LocalDos;
{%link-when unit dos}

{$include anoa.inc}

interface

implementation

uses
  Rtl.LocalTime, Rtl.Overrides;

type
  TDosDateTime = packed record
    Year, Month, Day, Hour, Minute, Second: Word;
  end;

procedure ReadDate(out Year, Month, Day, Weekday: Word); public name StockDosGetDate;
var
  Reading: TClockReading;
begin
  ReadLocalClock(Reading);
  Year := Reading.Year;
  Month := Reading.Month;
  Day := Reading.Day;
  Weekday := Reading.Weekday;
end;

procedure ReadTime(out Hour, Minute, Second, Hundredths: Word); public name StockDosGetTime;
var
  Reading: TClockReading;
begin
  ReadLocalClock(Reading);
  Hour := Reading.Hour;
  Minute := Reading.Minute;
  Second := Reading.Second;
  Hundredths := Reading.Millisecond div 10;
end;

procedure ToLocal(Instant: LongInt; out Local: TDosDateTime); public name StockDosUnixDateToDt;
begin
  InstantToLocal(Instant, Local.Year, Local.Month, Local.Day, Local.Hour, Local.Minute, Local.Second);
end;

function ToInstant(Local: TDosDateTime): LongInt; public name StockDosDtToUnixDate;
begin
  Result := LocalToInstant(Local.Year, Local.Month, Local.Day, Local.Hour, Local.Minute, Local.Second);
end;

end.
