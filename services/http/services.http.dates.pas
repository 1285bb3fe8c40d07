{ Dates as HTTP and logs write them, from seconds since 1970, whatever the program's format settings are. }
unit Services.Http.Dates;

{$include anoa.inc}

interface

{ Sun, 06 Nov 1994 08:49:37 GMT (RFC 9110, 5.6.7) }
function HttpDate(Seconds: Int64): ShortString;
{ 1994-11-06T08:49:37.000Z }
function IsoDate(Milliseconds: Int64): ShortString;

implementation

uses
  SysUtils;

function Padded(Value: Int64; Width: Integer): ShortString;
begin
  Str(Value, Result);
  while Length(Result) < Width do
    Result := '0' + Result;
end;

function TimeOfDay(Seconds: Int64): ShortString;
begin
  Result := Padded(Seconds div 3600 mod 24, 2) + ':' + Padded(Seconds div 60 mod 60, 2) + ':' +
    Padded(Seconds mod 60, 2);
end;

function HttpDate(Seconds: Int64): ShortString;
const
  { 1970 began on a Thursday. }
  Days: array[0..6] of string[3] = ('Thu', 'Fri', 'Sat', 'Sun', 'Mon', 'Tue', 'Wed');
  Months: array[1..12] of string[3] = ('Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov',
    'Dec');
var
  Year, Month, Day: Word;
begin
  if Seconds < 0 then
    Seconds := 0;
  DecodeDate(UnixDateDelta + Seconds div SecsPerDay, Year, Month, Day);
  Result := Days[Seconds div SecsPerDay mod 7] + ', ' + Padded(Day, 2) + ' ' + Months[Month] + ' ' + Padded(Year, 4) +
    ' ' + TimeOfDay(Seconds) + ' GMT';
end;

function IsoDate(Milliseconds: Int64): ShortString;
var
  Year, Month, Day: Word;
begin
  DecodeDate(UnixDateDelta + Milliseconds div MSecsPerDay, Year, Month, Day);
  Result := Padded(Year, 4) + '-' + Padded(Month, 2) + '-' + Padded(Day, 2) + 'T' + TimeOfDay(Milliseconds div 1000) +
    '.' + Padded(Milliseconds mod 1000, 3) + 'Z';
end;

end.
