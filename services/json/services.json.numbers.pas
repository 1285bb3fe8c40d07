{ A JSON number with a fraction that prints as people write it: fpjson's own gives 1.9989999999999998E+001 for 19.99. }
unit Services.Json.Numbers;

{$include anoa.inc}

interface

uses
  fpjson;

type
  TFaithfulFloat = class(TJSONFloatNumber)
  strict private
    FSource: TJSONStringType;
    FSourceValue: Double;
  protected
    function GetAsJSON: TJSONStringType; override;
    function GetAsString: TJSONStringType; override;
  public
    { Until its value changes it prints as Source, with digits that a Double cannot hold. }
    function SpelledAs(const Source: TJSONStringType): TFaithfulFloat;
    function Clone: TJSONData; override;
  end;

const
  { Anything larger overflows when it is rounded to a Double. }
  LargestDouble = Extended(1.7976931348623158e308);

{ The first of 15, 16 and 17 digits that reads back as the same value. JSON has only null for NaN and infinity. }
function FloatText(Value: Double): ShortString;

implementation

uses
  Math;

{ Rewrites -1.2500E+002 as -125, and keeps an exponent only where JavaScript would. }
function Tidied(const Scientific: ShortString): ShortString;
var
  Mark, Exponent, Fault: Integer;
  Figures: ShortString;
begin
  Mark := Pos('E', Scientific);
  Val(Copy(Scientific, Mark + 1, High(Scientific)), Exponent, Fault);
  Assert(Fault = 0);
  Figures := Scientific[2] + Copy(Scientific, 4, Mark - 4);
  while (Length(Figures) > 1) and (Figures[Length(Figures)] = '0') do
    SetLength(Figures, Length(Figures) - 1);
  Result := '';
  if (Exponent < -6) or (Exponent > 20) then
  begin
    Str(Exponent, Result);
    Result := 'e' + Result;
    Exponent := 0;
  end;
  for Mark := Exponent to -1 do
    Figures := '0' + Figures;
  while Length(Figures) <= Exponent do
    Figures := Figures + '0';
  if Length(Figures) > Max(Exponent, 0) + 1 then
    Insert('.', Figures, Max(Exponent, 0) + 2);
  Result := Figures + Result;
  if Scientific[1] = '-' then
    Result := '-' + Result;
end;

function FloatText(Value: Double): ShortString;
const
  { The sign, the point and the exponent. }
  Trimmings = 7;
var
  Figures, Fault: Integer;
  Wide: Extended;
  Back: Double;
begin
  if IsNan(Value) or IsInfinite(Value) then
    Exit('null');
  for Figures := 15 to 17 do
  begin
    Str(Value: Figures + Trimmings, Result);
    Val(Result, Wide, Fault);
    if (Fault <> 0) or (Abs(Wide) > LargestDouble) then
      Continue;
    Back := Wide;
    if Back = Value then
      Break;
  end;
  Result := Tidied(Result);
end;

function TFaithfulFloat.SpelledAs(const Source: TJSONStringType): TFaithfulFloat;
begin
  FSource := Source;
  FSourceValue := AsFloat;
  Result := Self;
end;

function TFaithfulFloat.GetAsJSON: TJSONStringType;
begin
  if (FSource <> '') and not IsNan(AsFloat) and (AsFloat = FSourceValue) then
    Result := FSource
  else
    Result := FloatText(AsFloat);
end;

function TFaithfulFloat.GetAsString: TJSONStringType;
begin
  Result := GetAsJSON;
end;

function TFaithfulFloat.Clone: TJSONData;
begin
  Result := TFaithfulFloat.Create(FSourceValue).SpelledAs(FSource);
  Result.AsFloat := AsFloat;
end;

end.
