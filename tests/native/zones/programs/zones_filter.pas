{ Reads `file HEX` or `rule HEX`, each followed by a line of instants. It answers with `bad`, or for each instant with the
  local date, its weekday, offset and name, and the offset of the same figure read as a local time. }
program ZonesFilter;

{$include anoa.inc}

uses
  HexLines, Rtl.ZoneRules, Rtl.Zones;

procedure Describe(const Zone: TZone; Instant: Int64);
var
  Found: TLocalType;
  Days, Year, Month, Day: Int64;
begin
  Found := Zone.TypeAt(Instant);
  Days := DayOfInstant(Instant + Found.Offset);
  DateOfDay(Days, Year, Month, Day);
  Write(Year, '-', Month, '-', Day, ',', WeekdayOf(Days), ',', Found.Offset, ',', ToHex(Found.Name), ',',
    Zone.OffsetOfLocal(Instant, High(Int64) div 4), ' ');
end;

var
  Kind: string[5];
  Bytes: string;
  Block: PByte;
  Zone: TZone;
  IsValid: Boolean;
  Instant: Int64;
begin
  while not Eof do
  begin
    Read(Kind);
    ReadHexLine(Bytes);
    Block := GetMem(Length(Bytes) + 1);
    Move(PChar(Bytes)^, Block^, Length(Bytes) + 1);
    Zone := Default(TZone);
    if Kind = 'file ' then
      IsValid := Zone.TryReadFile(Block, Length(Bytes))
    else
      IsValid := Zone.TryReadRule(PChar(Block));
    while not SeekEoln do
    begin
      Read(Instant);
      if IsValid then
        Describe(Zone, Instant);
    end;
    ReadLn;
    if not IsValid then
      Write('bad');
    WriteLn;
    FreeMem(Block);
  end;
  WriteLn('finished');
end.
