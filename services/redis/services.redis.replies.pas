{ Parses what a Redis server sends, one value at a time. It is fed bytes in any pieces. An array is given as its
  count, and its items follow. }
unit Services.Redis.Replies;

{$include anoa.inc}

interface

uses
  Services.Redis.Buffers;

const
  MaxReplyLine = 64 * 1024;

type
  TReplyValue = record
    Mark: Char;
    { An integer, or the size of a bulk string or an array, where -1 is null. }
    Number: Int64;
    Text: string;
  end;

  TReplyProgress = (GotValue, NeedsBytes, NotRedis);

  { All zeroes is a new one. Its owner calls Release. }
  TReplyParser = record
  strict private
    FInput: TRedisBuffer;
    { Where the next value starts, and how much of its first line has been searched for the end. }
    FStart, FSearched: SizeInt;
    function FindLine(out Size: SizeInt): TReplyProgress;
  public
    { Where the next Count bytes are to be put. }
    function Room(Count: SizeInt): PChar;
    procedure Added(Count: SizeInt);
    function Next(out Value: TReplyValue): TReplyProgress;
    function IsEmpty: Boolean;
    procedure Release;
  end;

implementation

function TReplyParser.Room(Count: SizeInt): PChar;
begin
  FInput.DropFront(FStart);
  FStart := 0;
  FInput.Reserve(Count);
  Result := FInput.Data + FInput.Size;
end;

procedure TReplyParser.Added(Count: SizeInt);
begin
  Inc(FInput.Size, Count);
end;

function TReplyParser.IsEmpty: Boolean;
begin
  Result := FStart = FInput.Size;
end;

procedure TReplyParser.Release;
begin
  FInput.Release;
  FStart := 0;
  FSearched := 0;
end;

{ Size counts the mark and the line's end too. }
function TReplyParser.FindLine(out Size: SizeInt): TReplyProgress;
var
  Line: PChar;
  Distance: SizeInt;
begin
  Line := FInput.Data + FStart;
  Size := FInput.Size - FStart;
  Distance := IndexByte(Line[FSearched], Size - FSearched, 10);
  if Distance < 0 then
    FSearched := Size
  else
    Inc(FSearched, Distance);
  Size := FSearched + 1;
  if Size > MaxReplyLine then
    Result := NotRedis
  else if Distance < 0 then
    Result := NeedsBytes
  else if (Size < 3) or (PWord(Line + Size - 2)^ <> LineEnd) then
    Result := NotRedis
  else
    Result := GotValue;
end;

function TReplyParser.Next(out Value: TReplyValue): TReplyProgress;
var
  Line: PChar;
  Size: SizeInt;
begin
  Value := Default(TReplyValue);
  if IsEmpty then
    Exit(NeedsBytes);
  Line := FInput.Data + FStart;
  Value.Mark := Line^;
  if not (Value.Mark in [StatusMark, ErrorMark, NumberMark, BulkMark, ArrayMark]) then
    Exit(NotRedis);
  Result := FindLine(Size);
  if Result <> GotValue then
    Exit;
  if Value.Mark in [StatusMark, ErrorMark] then
    SetString(Value.Text, Line + 1, Size - 3)
  else if not ParseInteger(Line + 1, Size - 3, Value.Number) or
    ((Value.Mark <> NumberMark) and ((Value.Number < -1) or (Value.Number > MaxBulkSize))) then
    Exit(NotRedis);
  if (Value.Mark = BulkMark) and (Value.Number >= 0) then
  begin
    if FStart + Size + Value.Number + 2 > FInput.Size then
      Exit(NeedsBytes);
    if PWord(Line + Size + Value.Number)^ <> LineEnd then
      Exit(NotRedis);
    SetString(Value.Text, Line + Size, Value.Number);
    Inc(Size, Value.Number + 2);
  end;
  Inc(FStart, Size);
  FSearched := 0;
end;

end.
