{ Upper and lower case for the Latin, Greek, Cyrillic and Armenian alphabets. The stock tables for all of
  Unicode would double a small image. }
unit Rtl.LetterCase;

{$include anoa.inc}

interface

type
  TLetterCase = (AsItIs, Upper, Lower);

function InCase(CodePoint: DWord; Wanted: TLetterCase): DWord;

implementation

type
  { The capitals from First to Last, each Distance from its small letter. At a distance of 1 they alternate. }
  TCapitals = record
    First, Last: Word;
    Distance: SmallInt;
  end;

const
  Capitals: array[1..32] of TCapitals = (
    (First: $0041; Last: $005A; Distance: 32), (First: $00C0; Last: $00D6; Distance: 32),
    (First: $00D8; Last: $00DE; Distance: 32), (First: $0100; Last: $012E; Distance: 1),
    (First: $0132; Last: $0136; Distance: 1), (First: $0139; Last: $0147; Distance: 1),
    (First: $014A; Last: $0176; Distance: 1), (First: $0178; Last: $0178; Distance: -121),
    (First: $0179; Last: $017D; Distance: 1), (First: $01A0; Last: $01A4; Distance: 1),
    (First: $01AF; Last: $01AF; Distance: 1), (First: $01CD; Last: $01DB; Distance: 1),
    (First: $01DE; Last: $01EE; Distance: 1), (First: $01F8; Last: $021E; Distance: 1),
    (First: $0386; Last: $0386; Distance: 38), (First: $0388; Last: $038A; Distance: 37),
    (First: $038C; Last: $038C; Distance: 64), (First: $038E; Last: $038F; Distance: 63),
    (First: $0391; Last: $03A1; Distance: 32), (First: $03A3; Last: $03AB; Distance: 32),
    (First: $03A3; Last: $03A3; Distance: 31), (First: $0400; Last: $040F; Distance: 80),
    (First: $0410; Last: $042F; Distance: 32), (First: $0460; Last: $0480; Distance: 1),
    (First: $048A; Last: $04BE; Distance: 1), (First: $04C0; Last: $04C0; Distance: 15),
    (First: $04C1; Last: $04CD; Distance: 1), (First: $04D0; Last: $052E; Distance: 1),
    (First: $0531; Last: $0556; Distance: 48), (First: $1E00; Last: $1E94; Distance: 1),
    (First: $1EA0; Last: $1EFE; Distance: 1), (First: $FF21; Last: $FF3A; Distance: 32));

function InCase(CodePoint: DWord; Wanted: TLetterCase): DWord;
var
  Range: TCapitals;
  Capital: Int64;
begin
  Result := CodePoint;
  if Wanted = AsItIs then
    Exit;
  for Range in Capitals do
  begin
    Capital := CodePoint;
    if Wanted = Upper then
      Dec(Capital, Range.Distance);
    if (Capital >= Range.First) and (Capital <= Range.Last)
      and ((Range.Distance <> 1) or not Odd(Capital - Range.First)) then
      Exit(Capital + Range.Distance * Ord(Wanted = Lower));
    if CodePoint < 128 then
      Exit;
  end;
end;

end.
