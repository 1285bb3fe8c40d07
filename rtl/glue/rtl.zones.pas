{ A time zone: the transitions of a TZif file (RFC 9636), and the rule for the time after them. Leap seconds are not
  counted, as the clock has none. }
unit Rtl.Zones;

{$include anoa.inc}

interface

uses
  Rtl.ZoneRules;

type
  TLocalType = record
    { Seconds east of Greenwich. }
    Offset: LongInt;
    IsDaylight: Boolean;
    Name: PChar;
  end;

  { It points into the file's bytes, which must stay. }
  TZone = record
  strict private
    FTimes, FTypeIndexes, FTypes, FNames: PByte;
    FTimeSize, FCount: SizeInt;
    FHasRule: Boolean;
    FRule: TZoneRule;
    function TimeOf(Transition: SizeInt): Int64;
    function TryReadBlock(var Data: PByte; Limit: PByte; TimeSize: SizeInt): Boolean;
  public
    { It ends the file's last line with a zero. }
    function TryReadFile(Data: PByte; Size: SizeInt): Boolean;
    function TryReadRule(Text: PChar): Boolean;
    function TypeAt(Instant: Int64): TLocalType;
    { For a reading of the local clock, in seconds from 1970. One that the clocks skip has the offset before the change.
      So has one that they repeat, unless the instant Present shows that it was taken the second time. }
    function OffsetOfLocal(Local, Present: Int64): LongInt;
  end;

implementation

const
  TypeSize = 6;
  LargestOffset = 26 * 3600;

type
  THeader = packed record
    Magic: array[0..3] of Char;
    Version: Char;
    Unused: array[1..15] of Byte;
    UniversalFlags, StandardFlags, Leaps, Transitions, Types, NameBytes: DWord;
  end;
  PHeader = ^THeader;

function TZone.TimeOf(Transition: SizeInt): Int64;
begin
  if FTimeSize = 4 then
    Result := LongInt(BEtoN(PDWord(FTimes)[Transition]))
  else
    Result := Int64(BEtoN(PQWord(FTimes)[Transition]));
end;

function OffsetOf(LocalType: PByte): LongInt;
begin
  Result := LongInt(BEtoN(PDWord(LocalType)^));
end;

function TZone.TryReadBlock(var Data: PByte; Limit: PByte; TimeSize: SizeInt): Boolean;
var
  Header: PHeader;
  Types, NameBytes, Index: SizeInt;
begin
  Header := PHeader(Data);
  if (Limit - Data < SizeOf(THeader)) or (CompareByte(Header^.Magic, PChar('TZif')^, 4) <> 0) then
    Exit(False);
  FTimeSize := TimeSize;
  FCount := BEtoN(Header^.Transitions);
  Types := BEtoN(Header^.Types);
  NameBytes := BEtoN(Header^.NameBytes);
  FTimes := Data + SizeOf(THeader);
  FTypeIndexes := FTimes + FCount * TimeSize;
  FTypes := FTypeIndexes + FCount;
  FNames := FTypes + Types * TypeSize;
  Data := FNames + NameBytes + BEtoN(Header^.Leaps) * (TimeSize + 4) + BEtoN(Header^.StandardFlags)
    + BEtoN(Header^.UniversalFlags);
  if (Limit - Data < 0) or (Types = 0) or (NameBytes = 0) or (FNames[NameBytes - 1] <> 0) then
    Exit(False);
  for Index := 0 to FCount - 1 do
    if FTypeIndexes[Index] >= Types then
      Exit(False);
  for Index := 0 to Types - 1 do
    if (FTypes[Index * TypeSize + 5] >= NameBytes)
      or (Abs(Int64(OffsetOf(FTypes + Index * TypeSize))) > LargestOffset) then
      Exit(False);
  Result := True;
end;

{ From version 2 on, a block with 64-bit times follows the first, and then the rule on a line of its own. }
function TZone.TryReadFile(Data: PByte; Size: SizeInt): Boolean;
var
  Header: PHeader;
  Limit: PByte;
begin
  Header := PHeader(Data);
  Limit := Data + Size;
  FHasRule := False;
  Result := TryReadBlock(Data, Limit, 4);
  if not Result or (Header^.Version = #0) then
    Exit;
  if not TryReadBlock(Data, Limit, 8) or (Limit - Data < 2) or (Data^ <> 10) or (Limit[-1] <> 10) then
    Exit(False);
  Limit[-1] := 0;
  FHasRule := Data[1] <> 0;
  Result := not FHasRule or TryParseRule(PChar(Data + 1), FRule);
end;

function TZone.TryReadRule(Text: PChar): Boolean;
begin
  FCount := 0;
  FHasRule := True;
  Result := TryParseRule(Text, FRule);
end;

function TZone.TypeAt(Instant: Int64): TLocalType;
var
  Passed, Beyond, Middle: SizeInt;
  Found: PByte;
begin
  Passed := 0;
  Beyond := FCount;
  while Passed < Beyond do
  begin
    Middle := (Passed + Beyond) shr 1;
    if TimeOf(Middle) <= Instant then
      Passed := Middle + 1
    else
      Beyond := Middle;
  end;
  if FHasRule and (Passed = FCount) then
  begin
    Result.IsDaylight := IsDaylight(FRule, Instant);
    Result.Offset := FRule.Offsets[Result.IsDaylight];
    Result.Name := @FRule.Names[Result.IsDaylight, 0];
    Exit;
  end;
  Found := FTypes;
  if Passed > 0 then
    Inc(Found, FTypeIndexes[Passed - 1] * TypeSize);
  Result.Offset := OffsetOf(Found);
  Result.IsDaylight := Found[4] <> 0;
  Result.Name := PChar(FNames + Found[5]);
end;

function TZone.OffsetOfLocal(Local, Present: Int64): LongInt;
var
  After: LongInt;
  IsNearer: Boolean;
begin
  Result := TypeAt(Local - SecondsPerDay).Offset;
  After := TypeAt(Local + SecondsPerDay).Offset;
  if (After = Result) or (TypeAt(Local - After).Offset <> After) then
    Exit;
  IsNearer := 2 * Abs(Local - After - Present) < Result - After;
  if IsNearer or (TypeAt(Local - Result).Offset <> Result) then
    Result := After;
end;

end.
