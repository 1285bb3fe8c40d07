{ A time zone's yearly rule as POSIX writes it, such as CET-1CEST,M3.5.0,M10.5.0/3 (RFC 9636, 3.3), and the calendar
  that it needs. An instant counts seconds from the start of 1970. }
unit Rtl.ZoneRules;

{$include anoa.inc}

interface

const
  SecondsPerDay = 86400;

type
  TDayKind = (WeekdayOfMonth, DayWithoutLeapDay, DayFromZero);

  TChange = record
    Kind: TDayKind;
    Month, Week, Day: LongInt;
    { From midnight, by the clock that holds until then. }
    Time: LongInt;
  end;

  { Both arrays are indexed by whether it is daylight saving time. }
  TZoneRule = record
    HasDaylight: Boolean;
    { Seconds east of Greenwich. }
    Offsets: array[Boolean] of LongInt;
    Names: array[Boolean, 0..15] of Char;
    Starts: array[Boolean] of TChange;
  end;

function TryParseRule(Text: PChar; out Rule: TZoneRule): Boolean;
function IsDaylight(const Rule: TZoneRule; Instant: Int64): Boolean;

{ Days count from the start of 1970. A month may be 13. }
function DayOfDate(Year, Month, Day: Int64): Int64;
procedure DateOfDay(Days: Int64; out Year, Month, Day: Int64);
function DayOfInstant(Instant: Int64): Int64;
{ Sunday is 0. }
function WeekdayOf(Days: Int64): Int64;

implementation

const
  { With years that start in March, the leap day comes last. }
  DaysFromMarchOfYearZero = 719468;
  LastRuleHour = 167;

function DayOfDate(Year, Month, Day: Int64): Int64;
begin
  if Month < 3 then
  begin
    Dec(Year);
    Inc(Month, 12);
  end;
  Result := 365 * Year + Year div 4 - Year div 100 + Year div 400 + (153 * (Month - 3) + 2) div 5 + Day - 1
    - DaysFromMarchOfYearZero;
end;

function YearOfDay(Days: Int64): Int64;
begin
  Result := (Days + DaysFromMarchOfYearZero) * 400 div 146097 + 1;
  while DayOfDate(Result, 1, 1) > Days do
    Dec(Result);
end;

procedure DateOfDay(Days: Int64; out Year, Month, Day: Int64);
begin
  Year := YearOfDay(Days);
  Month := (Days - DayOfDate(Year, 1, 1)) div 31 + 1;
  if DayOfDate(Year, Month + 1, 1) <= Days then
    Inc(Month);
  Day := Days - DayOfDate(Year, Month, 1) + 1;
end;

function DayOfInstant(Instant: Int64): Int64;
begin
  Result := Instant div SecondsPerDay;
  if Result * SecondsPerDay > Instant then
    Dec(Result);
end;

function WeekdayOf(Days: Int64): Int64;
begin
  Result := (Days + DaysFromMarchOfYearZero + 3) mod 7;
end;

function DayOfChange(const Change: TChange; Year: Int64): Int64;
begin
  case Change.Kind of
    DayFromZero:
      Result := DayOfDate(Year, 1, Change.Day + 1);
    DayWithoutLeapDay:
      if Change.Day < 60 then
        Result := DayOfDate(Year, 1, Change.Day)
      else
        Result := DayOfDate(Year, 3, Change.Day - 59);
  else
    Result := DayOfDate(Year, Change.Month, 7 * Change.Week - 6);
    Inc(Result, (Change.Day + 7 - WeekdayOf(Result)) mod 7);
    { The fifth week means the last. }
    if Result >= DayOfDate(Year, Change.Month + 1, 1) then
      Dec(Result, 7);
  end;
end;

{ The latest change decides. Its hour may carry it into another year, and in a tie daylight saving never ends. }
function IsDaylight(const Rule: TZoneRule; Instant: Int64): Boolean;
var
  ThisYear, Year, At, Latest: Int64;
  Daylight: Boolean;
begin
  Result := False;
  if not Rule.HasDaylight then
    Exit;
  Latest := Low(Int64);
  ThisYear := YearOfDay(DayOfInstant(Instant));
  for Year := ThisYear - 1 to ThisYear + 1 do
    for Daylight := False to True do
    begin
      At := DayOfChange(Rule.Starts[Daylight], Year) * SecondsPerDay + Rule.Starts[Daylight].Time
        - Rule.Offsets[not Daylight];
      if (At <= Instant) and (At >= Latest) then
      begin
        Latest := At;
        Result := Daylight;
      end;
    end;
end;

function Skip(var Text: PChar; Expected: Char): Boolean;
begin
  Result := Text^ = Expected;
  Inc(Text, Ord(Result));
end;

function ReadNumber(var Text: PChar; Least, Most: LongInt; out Value: LongInt): Boolean;
begin
  Value := 0;
  Result := Text^ in ['0'..'9'];
  while (Text^ in ['0'..'9']) and (Value <= Most) do
  begin
    Value := 10 * Value + Ord(Text^) - Ord('0');
    Inc(Text);
  end;
  Result := Result and (Value >= Least) and (Value <= Most);
end;

function ReadTime(var Text: PChar; LastHour: LongInt; out Seconds: LongInt): Boolean;
var
  IsNegative: Boolean;
  Place, Part: LongInt;
begin
  IsNegative := not Skip(Text, '+') and Skip(Text, '-');
  Result := ReadNumber(Text, 0, LastHour, Seconds);
  for Place := 1 to 2 do
  begin
    Part := 0;
    if Result and Skip(Text, ':') then
      Result := ReadNumber(Text, 0, 59, Part);
    Seconds := 60 * Seconds + Part;
  end;
  if IsNegative then
    Seconds := -Seconds;
end;

function ReadName(var Text: PChar; var Name: array of Char): Boolean;
var
  IsQuoted: Boolean;
  Count: SizeInt;
begin
  IsQuoted := Skip(Text, '<');
  Count := 0;
  while (Count < High(Name)) and ((Text^ in ['A'..'Z', 'a'..'z']) or IsQuoted and (Text^ in ['0'..'9', '+', '-'])) do
  begin
    Name[Count] := Text^;
    Inc(Count);
    Inc(Text);
  end;
  Result := (Count >= 3) and (not IsQuoted or Skip(Text, '>'));
end;

function ReadChange(var Text: PChar; var Change: TChange): Boolean;
begin
  if not Skip(Text, ',') then
    Exit(False);
  if Skip(Text, 'M') then
    Result := ReadNumber(Text, 1, 12, Change.Month) and Skip(Text, '.') and ReadNumber(Text, 1, 5, Change.Week)
      and Skip(Text, '.') and ReadNumber(Text, 0, 6, Change.Day)
  else
  begin
    Change.Kind := DayFromZero;
    if Skip(Text, 'J') then
      Change.Kind := DayWithoutLeapDay;
    Result := ReadNumber(Text, Ord(Change.Kind = DayWithoutLeapDay), 365, Change.Day);
  end;
  Change.Time := 2 * 3600;
  if Result and Skip(Text, '/') then
    Result := ReadTime(Text, LastRuleHour, Change.Time);
end;

function TryParseRule(Text: PChar; out Rule: TZoneRule): Boolean;
var
  West: LongInt;
begin
  FillChar(Pointer(@Rule)^, SizeOf(Rule), 0);
  if not (ReadName(Text, Rule.Names[False]) and ReadTime(Text, 24, West)) then
    Exit(False);
  Rule.Offsets[False] := -West;
  Rule.HasDaylight := Text^ <> #0;
  if not Rule.HasDaylight then
    Exit(True);
  Dec(West, 3600);
  if not (ReadName(Text, Rule.Names[True]) and ((Text^ in [#0, ',']) or ReadTime(Text, 24, West))) then
    Exit(False);
  Rule.Offsets[True] := -West;
  { Without dates, C libraries take those of the United States. }
  if Text^ = #0 then
    Text := ',M3.2.0,M11.1.0';
  Result := ReadChange(Text, Rule.Starts[True]) and ReadChange(Text, Rule.Starts[False]) and (Text^ = #0);
end;

end.
