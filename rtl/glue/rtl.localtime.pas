{ The local time zone, in place of the unit Unix's. That takes the offset of the program's start for every date, knows
  TZ only as :NAME, and reads no further than 2037.

  This unit and its kin reach the stock units by symbols. To use them would start them ahead of the program's first
  unit, which may install a memory manager. The linker drops what a program does not call. }
unit Rtl.LocalTime;
{%link-when always}

{$include anoa.inc}

interface

type
  { SysUtils's TSystemTime. }
  TClockReading = record
    Year, Month, Day, Weekday, Hour, Minute, Second, Millisecond: Word;
  end;

{ Seconds east of Greenwich. Without a zone they give the stock variable Tzseconds, which a program may have set. }
function OffsetAt(Instant: Int64): LongInt;
function OffsetOfLocal(Local: Int64): LongInt;

procedure ReadLocalClock(out Reading: TClockReading);
procedure InstantToLocal(Instant: LongInt; out Year, Month, Day, Hour, Minute, Second: Word);
function LocalToInstant(Year, Month, Day, Hour, Minute, Second: Word): LongInt;

implementation

uses
  BaseUnix, UnixUtil, Kernel.Console, Rtl.Overrides, Rtl.ZoneRules, Rtl.Zones;

const
  { The distribution's largest has 4 KiB. }
  LargestFile = 64 * 1024;
  DefaultFile = '/etc/localtime';

type
  { Never freed, since another core may be reading it. The file's bytes follow. }
  PLoadedZone = ^TLoadedZone;
  TLoadedZone = record
    Next: PLoadedZone;
    Name: ShortString;
    Zone: TZone;
  end;

var
  Loaded, Current: PLoadedZone;
  TzDaylight: Boolean; external name 'U_$UNIX_$$_TZDAYLIGHT';
  TzName: array[Boolean] of PChar; external name 'U_$UNIX_$$_TZNAME';

function FpGetTimeOfDay(Time: PTimeVal; Zone: Pointer): cint; external name 'FPC_SYSC_GETTIMEOFDAY';

function OffsetAt(Instant: Int64): LongInt;
begin
  if Current = nil then
    Exit(Tzseconds);
  Result := Current^.Zone.TypeAt(Instant).Offset;
end;

function OffsetOfLocal(Local: Int64): LongInt;
begin
  if Current = nil then
    Exit(Tzseconds);
  Result := Current^.Zone.OffsetOfLocal(Local, FpTime);
end;

{ It also brings the stock variables up to date. }
function PresentOffset(Present: Int64): LongInt;
var
  Found: TLocalType;
begin
  if Current = nil then
    Exit(Tzseconds);
  Found := Current^.Zone.TypeAt(Present);
  Result := Found.Offset;
  { Writing at each call would pass the cache line from core to core. }
  if (Tzseconds <> Result) or (TzDaylight <> Found.IsDaylight) or (TzName[Found.IsDaylight] <> Found.Name) then
  begin
    Tzseconds := Result;
    TzDaylight := Found.IsDaylight;
    TzName[Found.IsDaylight] := Found.Name;
  end;
end;

procedure SplitLocal(Local: Int64; out Year, Month, Day, Hour, Minute, Second: Word);
var
  Days, WholeYear, WholeMonth, WholeDay: Int64;
begin
  Days := DayOfInstant(Local);
  DateOfDay(Days, WholeYear, WholeMonth, WholeDay);
  Dec(Local, Days * SecondsPerDay);
  Year := WholeYear;
  Month := WholeMonth;
  Day := WholeDay;
  Hour := Local div 3600;
  Minute := Local div 60 mod 60;
  Second := Local mod 60;
end;

procedure ReadLocalClock(out Reading: TClockReading); public name StockGetLocalTime;
var
  Present: TTimeVal;
  Local: Int64;
begin
  FpGetTimeOfDay(@Present, nil);
  Local := Present.tv_sec + PresentOffset(Present.tv_sec);
  SplitLocal(Local, Reading.Year, Reading.Month, Reading.Day, Reading.Hour, Reading.Minute, Reading.Second);
  Reading.Weekday := WeekdayOf(DayOfInstant(Local));
  Reading.Millisecond := Present.tv_usec div 1000;
end;

function MinutesWest: Integer; public name StockGetLocalTimeOffset;
begin
  Result := -PresentOffset(FpTime) div 60;
end;

procedure InstantToLocal(Instant: LongInt; out Year, Month, Day, Hour, Minute, Second: Word);
  public name StockEpochToLocal;
begin
  SplitLocal(Int64(Instant) + OffsetAt(Instant), Year, Month, Day, Hour, Minute, Second);
end;

function LocalToInstant(Year, Month, Day, Hour, Minute, Second: Word): LongInt; public name StockLocalToEpoch;
var
  Local: Int64;
begin
  Local := DayOfDate(Year, Month, Day) * SecondsPerDay + Hour * 3600 + Minute * 60 + Second;
  Result := LongInt(Local - OffsetOfLocal(Local));
end;

{ -1 if it cannot be read. }
function ReadFile(Path: ShortString; var Buffer; Room: SizeInt): SizeInt;
var
  Descriptor: cint;
begin
  Path := Path + #0;
  Path[Length(Path)] := #0;
  Descriptor := FpOpen(PChar(@Path[1]), O_RDONLY, 0);
  if Descriptor < 0 then
    Exit(-1);
  Result := FpRead(Descriptor, PChar(@Buffer), Room);
  FpClose(Descriptor);
end;

function Load(const Name: ShortString): PLoadedZone;
var
  Path: ShortString;
  Facts: Stat;
  Size: SizeInt;
  IsValid: Boolean;
begin
  Path := '';
  if Name[1] <> '/' then
  begin
    Path := FpGetEnv(PChar('TZDIR'));
    if Path = '' then
      Path := '/usr/share/zoneinfo';
    Path := Path + '/';
  end;
  Path := Path + Name + #0;
  Path[Length(Path)] := #0;
  Facts.st_size := 0;
  Size := 0;
  if (FpStat(PChar(@Path[1]), Facts) = 0) and (Facts.st_size <= LargestFile) then
    Size := Facts.st_size;
  { The zeroes end the name, for the rule's parser. }
  Result := AllocMem(SizeOf(TLoadedZone) + Size);
  Result^.Name := Copy(Name, 1, High(Name) - 1);
  if Size > 0 then
    IsValid := Result^.Zone.TryReadFile(PByte(Result + 1), ReadFile(Path, Result[1], Size))
  else if Name = 'UTC' then
    IsValid := Result^.Zone.TryReadRule('UTC0')
  else
    IsValid := Result^.Zone.TryReadRule(@Result^.Name[1]);
  if not IsValid then
  begin
    FreeMem(Result);
    Exit(nil);
  end;
  Result^.Next := Loaded;
  Loaded := Result;
end;

{ A zone's name, a path or a rule. As in the stock routine, one that cannot be read changes nothing. }
procedure ChooseZone(Name: ShortString); public name StockReadTimezoneFile;
var
  Found: PLoadedZone;
begin
  if Name = '' then
    Name := DefaultFile;
  Found := Loaded;
  while (Found <> nil) and (Found^.Name <> Name) do
    Found := Found^.Next;
  if Found = nil then
    Found := Load(Name);
  if Found <> nil then
    Current := Found
  else if Name <> DefaultFile then
    Log(['the time zone ', Name, ' is not in the image, or its file is damaged; local time is not set by it']);
end;

function ConfiguredZone: ShortString; public name StockGetTimezoneFile;
var
  Variable: PChar;
  Size: SizeInt;
begin
  Variable := FpGetEnv(PChar('TZ'));
  if (Variable <> nil) and (Variable^ = ':') then
    Inc(Variable);
  Result := Variable;
  if Result <> '' then
    Exit;
  Size := ReadFile('/etc/timezone', Result[1], High(Result));
  while (Size > 0) and (Result[Size] <= ' ') do
    Dec(Size);
  if Size > 0 then
    SetLength(Result, Size);
end;

procedure SetStockVariables(Time: cint; var LeapCorrection, LeapHit: cint); public name StockGetLocalTimezone;
const
  HalfYear = 183 * SecondsPerDay;
var
  Instant: Int64;
begin
  LeapCorrection := 0;
  LeapHit := 0;
  Tzseconds := 0;
  if Current = nil then
    Exit;
  { The stock caller cuts the present to 32 bits, so take the nearest instant that ends in these. }
  Instant := FpTime;
  Inc(Instant, LongInt(Time - Instant));
  { The other season leaves its name. }
  PresentOffset(Instant - HalfYear);
  PresentOffset(Instant);
end;

end.
