{ Gives DateUtils's conversions the offset that belongs to each date. }
unit Rtl.LocalDates;
{%link-when unit dateutils}

{$include anoa.inc}

interface

implementation

uses
  Rtl.LocalTime, Rtl.Overrides, Rtl.ZoneRules;

const
  StartOf1970 = 25569;

type
  TTimeStamp = record
    Millisecond, DayFromYearOne: LongInt;
  end;

function DateTimeToTimeStamp(Moment: TDateTime): TTimeStamp;
  external name 'SYSUTILS_$$_DATETIMETOTIMESTAMP$TDATETIME$$TTIMESTAMP';
function FormatDateTime(const Pattern: string; Moment: TDateTime; NoOptions: DWord = 0): string;
  external name 'SYSUTILS_$$_FORMATDATETIME$ANSISTRING$TDATETIME$TFORMATDATETIMEOPTIONS$$ANSISTRING';
function IncSecond(const Moment: TDateTime; const Seconds: Int64): TDateTime;
  external name 'DATEUTILS_$$_INCSECOND$TDATETIME$INT64$$TDATETIME';
function TryIsoStrToDateTime(const Text: string; out Moment: TDateTime): Boolean;
  external name 'DATEUTILS_$$_TRYISOSTRTODATETIME$ANSISTRING$TDATETIME$$BOOLEAN';
function TryIsoTzStrToTzOffset(const Text: string; out MinutesWest: Integer): Boolean;
  external name 'DATEUTILS_$$_TRYISOTZSTRTOTZOFFSET$ANSISTRING$LONGINT$$BOOLEAN';

function SecondsOf(Moment: TDateTime): Int64;
var
  Stamp: TTimeStamp;
begin
  Stamp := DateTimeToTimeStamp(Moment);
  Result := DayOfDate(1, 1, Stamp.DayFromYearOne) * SecondsPerDay + Stamp.Millisecond div 1000;
end;

function Shifted(Moment: TDateTime; Seconds: LongInt): TDateTime;
begin
  Result := Moment;
  if Seconds <> 0 then
    Result := IncSecond(Moment, Seconds);
end;

function ToLocal(Universal: TDateTime): TDateTime; public name StockUniversalTimeToLocal;
begin
  Result := Shifted(Universal, OffsetAt(SecondsOf(Universal)));
end;

function ToUniversal(Local: TDateTime): TDateTime; public name StockLocalTimeToUniversal;
begin
  Result := Shifted(Local, -OffsetOfLocal(SecondsOf(Local)));
end;

function ToInstant(const Moment: TDateTime; IsUniversal: Boolean): Int64; public name StockDateTimeToUnix;
begin
  Result := SecondsOf(Moment);
  if not IsUniversal then
    Dec(Result, OffsetOfLocal(Result));
end;

function FromInstant(const Instant: Int64; WantsUniversal: Boolean): TDateTime; public name StockUnixToDateTime;
begin
  Result := IncSecond(StartOf1970, Instant);
  if not WantsUniversal then
    Result := ToLocal(Result);
end;

function ToIso(const Moment: TDateTime; IsUniversal: Boolean): string; public name StockDateToIso8601;
const
  Signs: array[Boolean] of Char = ('-', '+');
var
  East: LongInt;
begin
  Result := FormatDateTime('yyyy"-"mm"-"dd"T"hh":"nn":"ss"."zzz', Moment);
  East := 0;
  if not IsUniversal then
    East := OffsetOfLocal(SecondsOf(Moment)) div 60;
  if East = 0 then
    Result := Result + 'Z'
  else
    Result := Result + Signs[East > 0] + FormatDateTime('hh":"nn', IncSecond(0, 60 * Abs(East)));
end;

{ The length of Z, +hh, +hhmm or +hh:mm at the end, or 0. }
function SizeOfDesignator(const Text: string): SizeInt;
const
  Sizes: array[1..3] of SizeInt = (3, 5, 6);
begin
  if Copy(Text, Length(Text), 1) = 'Z' then
    Exit(1);
  for Result in Sizes do
    if (Length(Text) >= Result) and (Text[Length(Text) - Result + 1] in ['+', '-']) then
      Exit;
  Result := 0;
end;

function TryFromIso(const Text: string; out Moment: TDateTime; WantsUniversal: Boolean): Boolean;
  public name StockTryIso8601ToDate;
var
  Size: SizeInt;
  MinutesWest: Integer;
begin
  Size := SizeOfDesignator(Text);
  Result := TryIsoStrToDateTime(Copy(Text, 1, Length(Text) - Size), Moment)
    and TryIsoTzStrToTzOffset(Copy(Text, Length(Text) - Size + 1, Size), MinutesWest);
  if not Result then
    Exit;
  Moment := Shifted(Moment, 60 * MinutesWest);
  if not WantsUniversal then
    Moment := ToLocal(Moment);
end;

end.
