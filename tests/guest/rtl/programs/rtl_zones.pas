{ Prints what each routine says of the local time, once before the instant in its first argument and once after it. Then
  it converts the instants in its other arguments. }
program RtlZones;

uses
  BaseUnix, DateUtils, Dos, SysUtils, Unix, UnixUtil;

type
  TBrokenDownTime = record
    Second, Minute, Hour, Day, Month, Year, Weekday, YearDay, IsDaylight: LongInt;
    Offset: Int64;
    Name: PChar;
  end;

function localtime_r(constref Instant: Int64; out Local: TBrokenDownTime): Pointer; cdecl; external 'c';

function Shown(Moment: TDateTime): string;
begin
  Result := FormatDateTime('yyyy-mm-dd"T"hh:nn:ss', Moment);
end;

procedure ShowPresent;
var
  Instant, Converted: Int64;
  Present, Universal: TDateTime;
  Hour, Unused: Word;
  Offset: Integer;
  InC: TBrokenDownTime;
begin
  repeat
    Instant := FpTime;
    Present := Now;
    Universal := LocalTimeToUniversal(Present);
    Converted := DateTimeToUnix(Present, False);
    Offset := GetLocalTimeOffset;
    Dos.GetTime(Hour, Unused, Unused, Unused);
  until FpTime = Instant;
  localtime_r(Instant, InC);
  WriteLn(Instant, ' ', Shown(Present), ' ', Shown(Universal), ' ', Converted, ' ', -60 * Offset, ' ', Tzseconds, ' ',
    TzName[TzDaylight], ' ', Hour, ' ', InC.Hour, ' ', InC.Name);
end;

procedure ShowConversions(Instant: Int64);
var
  Local: TDateTime;
  Stamped: string;
begin
  Local := UniversalTimeToLocal(UnixToDateTime(Instant));
  Stamped := DateToIso8601(Local, False);
  Write(Stamped, ' ', Shown(UnixToDateTime(Instant, False)), ' ', Shown(Iso8601ToDate(Stamped, False)), ' ',
    DateTimeToUnix(Local, False));
  if Instant <= High(LongInt) then
  begin
    FileClose(FileCreate('/tmp/dated'));
    FileSetDate('/tmp/dated', DateTimeToFileDate(Local));
    Write(' ', FileAge('/tmp/dated'), ' ', Shown(FileDateToDateTime(FileAge('/tmp/dated'))));
  end;
  WriteLn;
end;

var
  Index: Integer;
begin
  ShowPresent;
  while FpTime < StrToInt64(ParamStr(1)) do
    Sleep(50);
  ShowPresent;
  ReReadLocalTime;
  for Index := 2 to ParamCount do
    ShowConversions(StrToInt64(ParamStr(Index)));
end.
