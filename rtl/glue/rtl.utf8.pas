{ The string manager: a string is UTF-8. Strings declared as Windows-1252 or Latin-1 are converted too.
  Text is ordered by code point, not by the rules of a language. }
unit Rtl.Utf8;

{$include anoa.inc}

interface

procedure InstallStringManager;

implementation

uses
  Rtl.LetterCase;

const
  Windows1252 = 1252;
  { Where it differs from Latin-1. }
  Windows1252Letters: array[$80..$9F] of Word = ($20AC, $81, $201A, $192, $201E, $2026, $2020, $2021, $2C6, $2030,
    $160, $2039, $152, $8D, $17D, $8F, $90, $2018, $2019, $201C, $201D, $2022, $2013, $2014, $2DC, $2122, $161,
    $203A, $153, $9D, $17E, $178);

function IsUtf8(Page: TSystemCodePage): Boolean;
begin
  Result := (Page = CP_UTF8) or (Page = CP_NONE) or ((Page <= CP_OEMCP) and (DefaultSystemCodePage = CP_UTF8));
end;

function LetterOf(Code: Byte; Page: TSystemCodePage): UnicodeChar;
begin
  if (Page = Windows1252) and (Code in [$80..$9F]) then
    Result := UnicodeChar(Windows1252Letters[Code])
  else
    Result := UnicodeChar(Code);
end;

function CodeOf(Letter: UnicodeChar; Page: TSystemCodePage): Char;
var
  Code: Byte;
begin
  if Ord(Letter) < 128 + 128 * Ord(Page <> CP_ASCII) then
    Exit(Chr(Ord(Letter)));
  for Code := $80 to $9F do
    if LetterOf(Code, Page) = Letter then
      Exit(Chr(Code));
  Result := '?';
end;

procedure Encode(Source: PUnicodeChar; var Target: RawByteString; Page: TSystemCodePage; Count: SizeInt);
var
  Index: SizeInt;
begin
  if IsUtf8(Page) then
  begin
    SetLength(Target, 3 * Count);
    SetLength(Target, SizeInt(UnicodeToUtf8(PChar(Target), 3 * Count + 1, Source, Count)) - 1);
  end
  else
  begin
    SetLength(Target, Count);
    for Index := 0 to Count - 1 do
      PChar(Target)[Index] := CodeOf(Source[Index], Page);
  end;
  SetCodePage(Target, Page, False);
end;

procedure Decode(Source: PChar; Page: TSystemCodePage; var Target: UnicodeString; Count: SizeInt);
var
  Index: SizeInt;
begin
  SetLength(Target, Count);
  if not IsUtf8(Page) then
    for Index := 0 to Count - 1 do
      PUnicodeChar(Target)[Index] := LetterOf(Ord(Source[Index]), Page)
  else if Count > 0 then
    SetLength(Target, SizeInt(Utf8ToUnicode(PUnicodeChar(Target), Count + 1, Source, Count)) - 1);
end;

procedure DecodeToWide(Source: PChar; Page: TSystemCodePage; var Target: WideString; Count: SizeInt);
var
  Decoded: UnicodeString = '';
begin
  Decode(Source, Page, Decoded, Count);
  Target := Decoded;
end;

function UnicodeInCase(const Text: UnicodeString; Wanted: TLetterCase): UnicodeString;
var
  Index: SizeInt;
begin
  Result := Text;
  for Index := 1 to Length(Text) do
    Result[Index] := UnicodeChar(InCase(Ord(Text[Index]), Wanted));
end;

function UnicodeInUpperCase(const Text: UnicodeString): UnicodeString;
begin
  Result := UnicodeInCase(Text, Upper);
end;

function UnicodeInLowerCase(const Text: UnicodeString): UnicodeString;
begin
  Result := UnicodeInCase(Text, Lower);
end;

function CompareUnicode(const A, B: UnicodeString; Options: TCompareOptions): PtrInt;
var
  Wanted: TLetterCase = AsItIs;
  Index: SizeInt = 1;
begin
  if coIgnoreCase in Options then
    Wanted := Upper;
  while (Index <= Length(A)) and (Index <= Length(B)) do
  begin
    Result := PtrInt(InCase(Ord(A[Index]), Wanted)) - PtrInt(InCase(Ord(B[Index]), Wanted));
    if Result <> 0 then
      Exit;
    Inc(Index);
  end;
  Result := Length(A) - Length(B);
end;

{ Changes the case of the character at Text in place, and returns its length. Both cases of a letter have the
  same length, and bytes that are not UTF-8 stay as they are. }
function ChangeCharacter(Text: PByte; Available: SizeInt; Wanted: TLetterCase): SizeInt;
var
  CodePoint: DWord;
  Index: Integer;
begin
  Result := Utf8CodePointLen(PChar(Text), Available, False);
  if Text^ < 128 then
  begin
    Text^ := InCase(Text^, Wanted);
    Exit(1);
  end;
  if (Result < 2) or (Result > 3) then
    Exit(1);
  CodePoint := Text^ and ($7F shr Result);
  for Index := 1 to Result - 1 do
    CodePoint := CodePoint shl 6 or (Text[Index] and $3F);
  CodePoint := InCase(CodePoint, Wanted);
  for Index := Result - 1 downto 1 do
  begin
    Text[Index] := $80 or (CodePoint and $3F);
    CodePoint := CodePoint shr 6;
  end;
  Text^ := Text^ and not ($7F shr Result) or CodePoint;
end;

procedure ChangeCase(Text: PChar; Count: SizeInt; Wanted: TLetterCase);
var
  Offset: SizeInt = 0;
begin
  while Offset < Count do
    Inc(Offset, ChangeCharacter(PByte(Text) + Offset, Count - Offset, Wanted));
end;

function TextInCase(const Text: AnsiString; Wanted: TLetterCase): AnsiString;
begin
  Result := Text;
  UniqueString(Result);
  ChangeCase(PChar(Result), Length(Result), Wanted);
end;

function TextInUpperCase(const Text: AnsiString): AnsiString;
begin
  Result := TextInCase(Text, Upper);
end;

function TextInLowerCase(const Text: AnsiString): AnsiString;
begin
  Result := TextInCase(Text, Lower);
end;

function CompareInUpperCase(const A, B: AnsiString; Skipped: SizeInt): PtrInt;
var
  UpperA, UpperB: AnsiString;
begin
  UpperA := TextInUpperCase(Copy(A, Skipped + 1, Length(A)));
  UpperB := TextInUpperCase(Copy(B, Skipped + 1, Length(B)));
  Result := Ord(UpperA > UpperB) - Ord(UpperA < UpperB);
end;

{ Sorted lists call this all the time, so ASCII is compared without a copy. }
function CompareIgnoringCase(const A, B: AnsiString): PtrInt;
var
  Index: SizeInt = 1;
begin
  while (Index <= Length(A)) and (Index <= Length(B)) do
  begin
    if (A[Index] >= #128) and (B[Index] >= #128) then
      Exit(CompareInUpperCase(A, B, Index - 1));
    Result := Ord(UpCase(A[Index])) - Ord(UpCase(B[Index]));
    if Result <> 0 then
      Exit;
    Inc(Index);
  end;
  Result := Length(A) - Length(B);
end;

function CharactersToUpperCase(Text: PChar): PChar;
begin
  ChangeCase(Text, StrLen(Text), Upper);
  Result := Text;
end;

function CharactersToLowerCase(Text: PChar): PChar;
begin
  ChangeCase(Text, StrLen(Text), Lower);
  Result := Text;
end;

{ Reads no further than Limit bytes, or a NUL. }
function StartOf(Text: PChar; Limit: PtrUInt): AnsiString;
var
  Count: PtrUInt = 0;
begin
  while (Text <> nil) and (Count < Limit) and (Text[Count] <> #0) do
    Inc(Count);
  SetString(Result, Text, Count);
end;

function CompareStartsIgnoringCase(A, B: PChar; Limit: PtrUInt): PtrInt;
begin
  Result := CompareIgnoringCase(StartOf(A, Limit), StartOf(B, Limit));
end;

function CompareCharactersIgnoringCase(A, B: PChar): PtrInt;
begin
  Result := CompareIgnoringCase(A, B);
end;

function LengthOfCharacter(const Text: PChar; Available: PtrInt): PtrInt;
begin
  if Text^ = #0 then
    Exit(0);
  Result := Utf8CodePointLen(Text, Available, False);
  if Result <= 0 then
    Result := -1;
end;

function StandardCodePage(const Use: TStandardCodePageEnum): TSystemCodePage;
begin
  Result := CP_UTF8;
end;

procedure InstallStringManager;
type
  TWideChange = function(const Text: WideString): WideString;
  TWideComparison = function(const A, B: WideString; Options: TCompareOptions): PtrInt;
begin
  WideStringManager.Unicode2AnsiMoveProc := @Encode;
  WideStringManager.Wide2AnsiMoveProc := @Encode;
  WideStringManager.Ansi2UnicodeMoveProc := @Decode;
  WideStringManager.Ansi2WideMoveProc := @DecodeToWide;
  WideStringManager.UpperUnicodeStringProc := @UnicodeInUpperCase;
  WideStringManager.LowerUnicodeStringProc := @UnicodeInLowerCase;
  WideStringManager.CompareUnicodeStringProc := @CompareUnicode;
  { On Linux a WideString is a UnicodeString under another name. }
  WideStringManager.UpperWideStringProc := TWideChange(@UnicodeInUpperCase);
  WideStringManager.LowerWideStringProc := TWideChange(@UnicodeInLowerCase);
  WideStringManager.CompareWideStringProc := TWideComparison(@CompareUnicode);
  WideStringManager.UpperAnsiStringProc := @TextInUpperCase;
  WideStringManager.LowerAnsiStringProc := @TextInLowerCase;
  WideStringManager.CompareTextAnsiStringProc := @CompareIgnoringCase;
  WideStringManager.StrUpperAnsiStringProc := @CharactersToUpperCase;
  WideStringManager.StrLowerAnsiStringProc := @CharactersToLowerCase;
  WideStringManager.StrICompAnsiStringProc := @CompareCharactersIgnoringCase;
  WideStringManager.StrLICompAnsiStringProc := @CompareStartsIgnoringCase;
  WideStringManager.CodePointLengthProc := @LengthOfCharacter;
  WideStringManager.GetStandardCodePageProc := @StandardCodePage;
  DefaultSystemCodePage := CP_UTF8;
  DefaultFileSystemCodePage := CP_UTF8;
  DefaultRTLFileSystemCodePage := CP_UTF8;
end;

end.
