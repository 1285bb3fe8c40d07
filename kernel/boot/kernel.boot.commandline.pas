{ Splits a command line the way Linux does, into words that each start with the letter of their kind. }
unit Kernel.Boot.CommandLine;

{$include kernel.inc}

interface

const
  OptionWord = 'O';
  EnvironmentWord = 'E';
  ArgumentWord = 'A';

{ The most that SplitCommandLine writes for a line of this length. }
function RoomForWords(LineLength: SizeInt): SizeInt;
{ Writes the words, each ended by a NUL, and returns their total size. Double quotes keep spaces in a word.
  What follows -- are arguments. Before it, KEY=VALUE is environment, or an option if the key has a dot
  or is ip or init; other words are dropped. }
function SplitCommandLine(Line, Words: PChar): SizeInt;
{ Whether the word is virtio_mmio.device=SIZE@ADDRESS:INTERRUPT[:ID]. Hypervisors append such words to the line, even
  after the arguments. }
function NamesDevice(Text: PChar; Count: SizeInt): Boolean;

implementation

const
  Blanks = [' ', #9, #10, #13];
  DroppedWord = #0;

function RoomForWords(LineLength: SizeInt): SizeInt;
begin
  Result := 2 * LineLength + 2;
end;

{ Returns the end of the copy, and moves Line past the word. }
function CopyWord(var Line: PChar; Target: PChar): PChar;
var
  Quoted: Boolean = False;
begin
  Result := Target;
  while (Line^ <> #0) and (Quoted or not (Line^ in Blanks)) do
  begin
    if Line^ = '"' then
      Quoted := not Quoted
    else
    begin
      Result^ := Line^;
      Inc(Result);
    end;
    Inc(Line);
  end;
  Result^ := #0;
end;

function Spells(Text: PChar; Count: SizeInt; const Expected: string): Boolean;
begin
  Result := (Count = Length(Expected)) and (CompareByte(Text^, Expected[1], Count) = 0);
end;

function NamesDevice(Text: PChar; Count: SizeInt): Boolean;
const
  Key = 'virtio_mmio.device=';
  Digits = ['0'..'9'];
  HexDigits = Digits + ['A'..'F', 'a'..'f'];
type
  TCharacters = set of Char;
var
  Place: SizeInt = 0;

  function Skip(const Expected: string): Boolean;
  begin
    Result := (Count - Place >= Length(Expected)) and Spells(Text + Place, Length(Expected), Expected);
    if Result then
      Inc(Place, Length(Expected));
  end;

  function SkipSome(const Characters: TCharacters): Boolean;
  var
    Start: SizeInt;
  begin
    Start := Place;
    while (Place < Count) and (Text[Place] in Characters) do
      Inc(Place);
    Result := Place > Start;
  end;

  function SkipNumber: Boolean;
  begin
    if Skip('0x') then
      Result := SkipSome(HexDigits)
    else
      Result := SkipSome(Digits);
  end;

begin
  Result := Skip(Key) and SkipSome([#33..#126] - ['@']) and Skip('@') and SkipNumber and Skip(':') and SkipNumber
    and ((Place = Count) or Skip(':'));
end;

function KindOf(Text: PChar; Count: SizeInt): Char;
var
  KeyLength: SizeInt;
begin
  KeyLength := IndexChar(Text^, Count, '=');
  if KeyLength <= 0 then
    Result := DroppedWord
  else if (IndexChar(Text^, KeyLength, '.') >= 0) or Spells(Text, KeyLength, 'ip')
    or Spells(Text, KeyLength, 'init') then
    Result := OptionWord
  else
    Result := EnvironmentWord;
end;

function SplitCommandLine(Line, Words: PChar): SizeInt;
var
  InArguments: Boolean = False;
  Text: PChar;
  Count: SizeInt;
begin
  Result := 0;
  while Line^ <> #0 do
    if Line^ in Blanks then
      Inc(Line)
    else
    begin
      Text := Words + Result + 1;
      Count := CopyWord(Line, Text) - Text;
      Words[Result] := KindOf(Text, Count);
      if InArguments and not NamesDevice(Text, Count) then
        Words[Result] := ArgumentWord;
      InArguments := InArguments or Spells(Text, Count, '--');
      if Words[Result] <> DroppedWord then
        Inc(Result, Count + 2);
    end;
end;

end.
