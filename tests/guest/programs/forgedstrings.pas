{ Strings that lie about their bytes, as one does that a program has freed or overwritten. }
unit ForgedStrings;

{$mode objfpc}

interface

type
  TFlaw = (WildPointer, NegativeLength, TooLong);

{ Cast it to a string in the call itself. It counts as a constant, so nobody frees it. }
function Forged(Flaw: TFlaw): Pointer;

implementation

type
  TConstantString = record
    CodePage, ElementSize: Word;
    References, Length: SizeInt;
    Bytes: array[0..7] of Char;
  end;

function Forged(Flaw: TFlaw): Pointer;
const
  Lengths: array[NegativeLength..TooLong] of SizeInt = (-3, SizeInt(1) shl 46);
var
  Made: ^TConstantString;
begin
  if Flaw = WildPointer then
    Exit(Pointer(64));
  New(Made);
  Made^.CodePage := CP_UTF8;
  Made^.ElementSize := 1;
  Made^.References := -1;
  Made^.Length := Lengths[Flaw];
  Made^.Bytes := 'forgery';
  Result := @Made^.Bytes;
end;

end.
