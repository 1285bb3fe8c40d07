{ Keeps escapes from fpjson's scanner, which loses \u0000 and cuts most runs of \u escapes. One pass over the text
  hides them behind bytes that UTF-8 never has; each string that the scanner then delivers is decoded here. The same
  pass checks the UTF-8, and measures the document before anything is built. }
unit Services.Json.Escapes;

{$include anoa.inc}

interface

uses
  SysUtils;

type
  EBadJson = class(Exception);

  TJsonMeasures = record
    Depth: SizeInt;
    { An estimate of the memory that fpjson will take. }
    TreeBytes: SizeInt;
  end;

{ Raises EBadJson. The result has the length of Text, so positions in messages hold for both. }
function HideEscapes(const Text: RawByteString; out Measures: TJsonMeasures): RawByteString;
{ How deep the stock parser would recurse, which also takes single quotes. }
function LenientDepth(const Text: RawByteString): SizeInt;
{ Half of a surrogate pair becomes U+FFFD. }
function DecodeHidden(const Text: UTF8String): UTF8String;

implementation

uses
  Services.Json.Utf8, Services.Text;

const
  HiddenEscape = #$FF;
  HiddenQuote = #$FE;
  HiddenBackslash = #$FD;
  UnicodeEscapeBytes = Length('\u0000');

procedure Reject(const Fault: string; Offset: SizeInt);
begin
  raise EBadJson.Create(Fault + ' at byte ' + IntToStr(Offset));
end;

{ From the opening quote to the closing one. The NUL that ends every string stops the look-ahead. }
procedure HideInString(Text: PChar; Count: SizeInt; var At: SizeInt);
var
  Step, Digit: SizeInt;
begin
  Inc(At);
  while Text[At] <> '"' do
  begin
    Step := 1;
    case Text[At] of
      #0..#31:
        if At = Count then
          Reject('a string does not end', At)
        else
          Reject('a control character in a string', At);
      '\':
        begin
          Step := 2;
          case Text[At + 1] of
            '"': Text[At + 1] := HiddenQuote;
            '\': Text[At + 1] := HiddenBackslash;
            '/', 'b', 'f', 'n', 'r', 't': ;
            'u':
              for Digit := 2 to UnicodeEscapeBytes - 1 do
                if not (Text[At + Digit] in HexDigits) then
                  Reject('a malformed escape', At);
          else
            Reject('a malformed escape', At);
          end;
          Text[At] := HiddenEscape;
        end;
      #128..#255:
        begin
          Step := SequenceLength(MakeSpan(Text + At, Count - At));
          if Step = 0 then
            Reject('malformed UTF-8', At);
        end;
    end;
    Inc(At, Step);
  end;
end;

function HideEscapes(const Text: RawByteString; out Measures: TJsonMeasures): RawByteString;
const
  ByteOrderMark = #$EF#$BB#$BF;
  ValueBytes = 40;
  { A string, or the spelling of a fraction. }
  TextBytes = 48;
  ArrayBytes = 128;
  ObjectBytes = 512;
var
  Bytes: PChar;
  At, Depth: SizeInt;
begin
  Result := Text;
  UniqueString(Result);
  Bytes := PChar(Result);
  if (Length(Text) >= Length(ByteOrderMark)) and MakeSpan(Bytes, Length(ByteOrderMark)).Equals(ByteOrderMark) then
    FillChar(Bytes^, Length(ByteOrderMark), ' ');
  Measures := Default(TJsonMeasures);
  Measures.TreeBytes := Length(Text);
  Depth := 0;
  At := 0;
  while At < Length(Text) do
  begin
    case Bytes[At] of
      '"':
        begin
          HideInString(Bytes, Length(Text), At);
          Inc(Measures.TreeBytes, TextBytes);
        end;
      '.', 'e', 'E': Inc(Measures.TreeBytes, TextBytes);
      '[', '{':
        begin
          Inc(Depth);
          if Bytes[At] = '[' then
            Inc(Measures.TreeBytes, ArrayBytes)
          else
            Inc(Measures.TreeBytes, ObjectBytes);
          if Depth > Measures.Depth then
            Measures.Depth := Depth;
        end;
      ']', '}': Dec(Depth, Ord(Depth > 0));
      ',': Inc(Measures.TreeBytes, ValueBytes);
      { On one line, the scanner's column is the position. }
      #9, Cr, Lf: Bytes[At] := ' ';
      #0, #128..#255: Reject('a stray character', At);
    end;
    Inc(At);
  end;
end;

function LenientDepth(const Text: RawByteString): SizeInt;
var
  At, Depth: SizeInt;
  Quote: Char;
begin
  Result := 0;
  Depth := 0;
  Quote := #0;
  At := 1;
  while At <= Length(Text) do
  begin
    if Quote = #0 then
      case Text[At] of
        '"', '''': Quote := Text[At];
        '[', '{': Inc(Depth);
        ']', '}': Dec(Depth);
      end
    else if Text[At] = Quote then
      Quote := #0
    else if Text[At] = '\' then
      Inc(At);
    if Depth > Result then
      Result := Depth;
    Inc(At);
  end;
end;

function CodeUnitAt(Escape: PChar): Cardinal;
var
  Index: Integer;
begin
  Result := 0;
  for Index := 2 to UnicodeEscapeBytes - 1 do
    Result := Result shl 4 + HexValue(Escape[Index]);
end;

function TakeCodePoint(var Source: PChar): Cardinal;
const
  HighSurrogates = $D800;
  LowSurrogates = $DC00;
  SurrogateBits = 10;
begin
  Result := CodeUnitAt(Source);
  Inc(Source, UnicodeEscapeBytes);
  if (Result shr SurrogateBits = HighSurrogates shr SurrogateBits) and (Source[0] = HiddenEscape) and
    (Source[1] = 'u') and (CodeUnitAt(Source) shr SurrogateBits = LowSurrogates shr SurrogateBits) then
  begin
    Result := $10000 + (Result - HighSurrogates) shl SurrogateBits + CodeUnitAt(Source) - LowSurrogates;
    Inc(Source, UnicodeEscapeBytes);
  end
  else if Result shr (SurrogateBits + 1) = HighSurrogates shr (SurrogateBits + 1) then
    Result := ReplacementCharacter;
end;

function DecodeHidden(const Text: UTF8String): UTF8String;
var
  Source, Target: PChar;
begin
  Result := Text;
  if IndexByte(PChar(Text)^, Length(Text), Ord(HiddenEscape)) < 0 then
    Exit;
  UniqueString(RawByteString(Result));
  Source := PChar(Text);
  Target := PChar(Result);
  while Source^ <> #0 do
    if (Source^ = HiddenEscape) and (Source[1] = 'u') then
      PutCodePoint(Target, TakeCodePoint(Source))
    else
    begin
      Target^ := Source^;
      if Source^ = HiddenEscape then
      begin
        Inc(Source);
        case Source^ of
          HiddenQuote: Target^ := '"';
          HiddenBackslash: Target^ := '\';
          '/': Target^ := '/';
          'b': Target^ := #8;
          'f': Target^ := #12;
          'n': Target^ := Lf;
          'r': Target^ := Cr;
          't': Target^ := #9;
        end;
      end;
      Inc(Source);
      Inc(Target);
    end;
  SetLength(Result, Target - PChar(Result));
end;

end.
