{ A growing run of bytes, and how values of the Redis protocol are written into one. }
unit Services.Redis.Buffers;

{$include anoa.inc}

interface

const
  StatusMark = '+';
  ErrorMark = '-';
  NumberMark = ':';
  BulkMark = '$';
  ArrayMark = '*';
  { Only RESP 3 has these. }
  NullMark = '_';
  FloatMark = ',';
  MapMark = '%';
  SetMark = '~';
  { Carriage return and line feed, as one little-endian word. }
  LineEnd = $0A0D;
  { The most that Redis itself takes in one string. }
  MaxBulkSize = 512 * 1024 * 1024;

type
  { All zeroes is empty. Its owner calls Release. }
  TRedisBuffer = record
  private
    procedure Grow(Extra: SizeInt);
  public
    Data: PChar;
    Size, Capacity: SizeInt;
    { Makes room for so many more bytes. Data may move. }
    procedure Reserve(Extra: SizeInt); inline;
    procedure DropFront(Count: SizeInt);
    procedure Release;
    { A mark and a number: an integer, or the start of a bulk string or an array. }
    procedure AddHeader(Mark: Char; Number: Int64);
    procedure AddBulk(const Text: RawByteString);
    { Line breaks become spaces, so that no text can pass for a second reply. }
    procedure AddLine(Mark: Char; const Text: RawByteString);
  end;

{ Takes only the one way in which Redis writes a number: no plus, space or leading zero. }
function ParseInteger(Digits: PChar; Count: SizeInt; out Value: Int64): Boolean;

implementation

uses
  Services.Text;

const
  MaxHeaderSize = Length(':-9223372036854775808'#13#10);

procedure TRedisBuffer.Grow(Extra: SizeInt);
const
  LeastCapacity = 256;
var
  Wanted: SizeInt;
begin
  Wanted := 2 * Capacity + LeastCapacity;
  if Wanted < Size + Extra then
    Wanted := Size + Extra;
  ReallocMem(Data, Wanted);
  Capacity := Wanted;
end;

procedure TRedisBuffer.Reserve(Extra: SizeInt);
begin
  if Size + Extra > Capacity then
    Grow(Extra);
end;

procedure TRedisBuffer.DropFront(Count: SizeInt);
begin
  Dec(Size, Count);
  if (Size > 0) and (Count > 0) then
    Move(Data[Count], Data^, Size);
end;

procedure TRedisBuffer.Release;
begin
  FreeMem(Data);
  Self := Default(TRedisBuffer);
end;

procedure TRedisBuffer.AddHeader(Mark: Char; Number: Int64);
var
  Next, Digit: PChar;
  Magnitude, Rest: QWord;
begin
  Reserve(MaxHeaderSize);
  Next := Data + Size;
  Next^ := Mark;
  Inc(Next);
  Magnitude := QWord(Number);
  if Number < 0 then
  begin
    Next^ := '-';
    Inc(Next);
    Magnitude := not Magnitude + 1;
  end;
  Rest := Magnitude;
  repeat
    Inc(Next);
    Rest := Rest div 10;
  until Rest = 0;
  Digit := Next;
  repeat
    Dec(Digit);
    Rest := Magnitude div 10;
    Digit^ := Chr(Ord('0') + (Magnitude - Rest * 10));
    Magnitude := Rest;
  until Rest = 0;
  PWord(Next)^ := LineEnd;
  Size := Next + 2 - Data;
end;

procedure TRedisBuffer.AddBulk(const Text: RawByteString);
var
  Count: SizeInt;
begin
  Count := CheckedSpanOf(Text).Count;
  Reserve(MaxHeaderSize + Count + 2);
  AddHeader(BulkMark, Count);
  Move(Pointer(Text)^, Data[Size], Count);
  PWord(Data + Size + Count)^ := LineEnd;
  Inc(Size, Count + 2);
end;

procedure TRedisBuffer.AddLine(Mark: Char; const Text: RawByteString);
var
  Next: PChar;
  Index: SizeInt;
begin
  Reserve(CheckedSpanOf(Text).Count + 3);
  Next := Data + Size;
  Next^ := Mark;
  for Index := 1 to Length(Text) do
    if Text[Index] < ' ' then
      Next[Index] := ' '
    else
      Next[Index] := Text[Index];
  PWord(Next + 1 + Length(Text))^ := LineEnd;
  Inc(Size, Length(Text) + 3);
end;

function ParseInteger(Digits: PChar; Count: SizeInt; out Value: Int64): Boolean;
const
  MaxDigits = 19;
var
  Negative: Boolean;
  Magnitude: QWord;
  Index: SizeInt;
begin
  Value := 0;
  Negative := (Count > 0) and (Digits^ = '-');
  Inc(Digits, Ord(Negative));
  Dec(Count, Ord(Negative));
  if (Count <= 0) or (Count > MaxDigits) or ((Digits^ = '0') and (Negative or (Count > 1))) then
    Exit(False);
  Magnitude := 0;
  for Index := 0 to Count - 1 do
  begin
    if not (Digits[Index] in ['0'..'9']) then
      Exit(False);
    Magnitude := Magnitude * 10 + QWord(Ord(Digits[Index]) - Ord('0'));
  end;
  Result := Magnitude - QWord(Negative) <= QWord(High(Int64));
  if Negative then
    Value := not Int64(Magnitude - 1)
  else
    Value := Int64(Magnitude);
end;

end.
