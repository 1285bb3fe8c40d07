{ Numbers to and from decimal text, without loss. Floats go through libc, since Val rounds twice and so reads some
  Doubles one bit off. }
unit Services.Sql.Core.Numbers;

{$include anoa.inc}

interface

type
  { Free Pascal traps on overflow and on division by zero, where C expects infinity. SetExceptionMask would also change
    what new threads start with. }
  TMaskedFloats = record
  strict private
    { An fenv_t. }
    FSaved: array[0..7] of Cardinal;
  public
    procedure Enter;
    procedure Leave;
  end;

const
  CurrencyDecimals = 4;
  { Any decimal number of so many digits survives in a Double. }
  DoubleDigits = 15;

function RoundedText(Value: Double; Digits: Integer): string;
{ With the first of 15, 16 and 17 digits that reads back as the same value. }
function DoubleText(Value: Double): string;
function CurrencyText(Value: Currency): string;
{ The nearest Double. False for what is no number, or a finite one beyond the range. }
function ParseDouble(const Text: string; out Value: Double): Boolean;
{ The number times ten to the power of Decimals. False unless that is whole, and fits. }
function ParseScaled(const Text: string; Decimals: Integer; out Negative: Boolean; out Magnitude: QWord): Boolean;
function ParseScaled(const Text: string; Decimals: Integer; out Value: Int64): Boolean;

implementation

uses
  Math, SysUtils, Services.Text;

function feholdexcept(Saved: Pointer): LongInt; cdecl; external 'm';
function fesetenv(Saved: Pointer): LongInt; cdecl; external 'm';
function strtod(Text: PChar; out Rest: PChar): Double; cdecl; external 'c';
function strfromd(Buffer: PChar; Size: SizeUInt; Pattern: PChar; Value: Double): LongInt; cdecl; external 'c';

procedure TMaskedFloats.Enter;
begin
  feholdexcept(@FSaved);
end;

procedure TMaskedFloats.Leave;
begin
  fesetenv(@FSaved);
end;

function RoundedText(Value: Double; Digits: Integer): string;
var
  Buffer: array[0..31] of Char;
begin
  SetString(Result, @Buffer, strfromd(@Buffer, SizeOf(Buffer), PChar('%.' + IntToStr(Digits) + 'g'), Value));
end;

function DoubleText(Value: Double): string;
const
  Infinities: array[Boolean] of string = ('-Infinity', 'Infinity');
var
  Digits: Integer;
  Back: Double;
begin
  if IsNan(Value) then
    Exit('NaN');
  if IsInfinite(Value) then
    Exit(Infinities[Value > 0]);
  for Digits := DoubleDigits to 17 do
  begin
    Result := RoundedText(Value, Digits);
    if ParseDouble(Result, Back) and (Back = Value) then
      Exit;
  end;
end;

function CurrencyText(Value: Currency): string;
var
  Scaled: Int64 absolute Value;
begin
  Result := IntToStr(Scaled).TrimLeft('-').PadLeft(CurrencyDecimals + 1, '0');
  Insert('.', Result, Length(Result) - CurrencyDecimals + 1);
  Result := StringOfChar('-', Ord(Scaled < 0)) + Result.TrimRight('0').TrimRight('.');
end;

function ParseDouble(const Text: string; out Value: Double): Boolean;
var
  Floats: TMaskedFloats;
  Rest: PChar;
begin
  Floats.Enter;
  Value := strtod(PChar(Text), Rest);
  Floats.Leave;
  Result := (Text <> '') and (Rest = PChar(Text) + Length(Text)) and
    not (IsInfinite(Value) and (Text[Length(Text)] in Digits + ['.']));
end;

{ True for a minus. }
function TakeSign(var Rest: TSpan): Boolean;
begin
  Result := (Rest.Count > 0) and (Rest.Start^ = '-');
  if (Rest.Count > 0) and (Rest.Start^ in ['+', '-']) then
    Rest.Skip(1);
end;

function TakeDigits(var Rest: TSpan): TSpan;
begin
  Result := MakeSpan(Rest.Start, 0);
  while (Result.Count < Rest.Count) and (Rest.Start[Result.Count] in Digits) do
    Inc(Result.Count);
  Rest.Skip(Result.Count);
end;

function TakeMark(var Rest: TSpan; const Marks: TSysCharSet): Boolean;
begin
  Result := (Rest.Count > 0) and (Rest.Start^ in Marks);
  Rest.Skip(Ord(Result));
end;

function AppendDigit(var Magnitude: QWord; Digit: QWord): Boolean;
begin
  Result := Magnitude <= (High(QWord) - Digit) div 10;
  if Result then
    Magnitude := 10 * Magnitude + Digit;
end;

function ParseScaled(const Text: string; Decimals: Integer; out Negative: Boolean; out Magnitude: QWord): Boolean;
var
  Rest, Whole, Fraction: TSpan;
  Exponent, Point, Index: Int64;
  IsSmall: Boolean;
  Digit: Char;
begin
  Result := False;
  Magnitude := 0;
  Rest := SpanOf(Text);
  Negative := TakeSign(Rest);
  Whole := TakeDigits(Rest);
  TakeMark(Rest, ['.']);
  Fraction := TakeDigits(Rest);
  Point := Whole.Count + Decimals;
  if TakeMark(Rest, ['e', 'E']) then
  begin
    IsSmall := TakeSign(Rest);
    if not TakeDigits(Rest).ToDecimal(Exponent) or (Exponent > High(SmallInt)) then
      Exit;
    Inc(Point, IfThen(IsSmall, -Exponent, Exponent));
  end;
  if (Rest.Count > 0) or (Whole.Count + Fraction.Count = 0) then
    Exit;
  for Index := 0 to Max(Point, Whole.Count + Fraction.Count) - 1 do
  begin
    Digit := '0';
    if Index < Whole.Count then
      Digit := Whole.Start[Index]
    else if Index < Whole.Count + Fraction.Count then
      Digit := Fraction.Start[Index - Whole.Count];
    if (Index >= Point) and (Digit <> '0') then
      Exit;
    if (Index < Point) and not AppendDigit(Magnitude, HexValue(Digit)) then
      Exit;
  end;
  Negative := Negative and (Magnitude > 0);
  Result := True;
end;

function ParseScaled(const Text: string; Decimals: Integer; out Value: Int64): Boolean;
var
  Negative: Boolean;
  Magnitude: QWord;
begin
  Value := 0;
  Result := ParseScaled(Text, Decimals, Negative, Magnitude) and (Magnitude - QWord(Negative) <= High(Int64));
  if Result and Negative then
    Value := not Int64(Magnitude - 1)
  else if Result then
    Value := Magnitude;
end;

end.
