{ Undoes what the container runtime urunc does to a container's variables and arguments. It joins them with spaces and
  escapes nothing, so Linux's rules for a command line would spoil them:

    panic=-1 console=ttyS0 ip=ADDRESS::GATEWAY:MASK:urunc:eth0:off VARIABLES init=PROGRAM -- ARGUMENTS

  Both routines write words as Kernel.Boot.CommandLine does, and need as much room. }
unit Kernel.Boot.Urunc;

{$include kernel.inc}

interface

{ False, with nothing written, unless urunc made the line. }
function SplitUruncLine(Line, Words: PChar; out Size: SizeInt): Boolean;

{ If PROGRAM is urunit, which is urunc's init for Linux, the real one is the first argument. Later versions then pass the
  variables in urunit's configuration, as the initial RAM disk. }
function IsUrunitConfiguration(Text: PChar; Count: SizeInt): Boolean;
function SplitUrunitConfiguration(Text: PChar; Count: SizeInt; Words: PChar): SizeInt;

implementation

uses
  Kernel.Boot.CommandLine;

const
  NewLine = #10;
  Apostrophe = '''';
  Letters = ['A'..'Z', 'a'..'z'];
  Digits = ['0'..'9'];
  { Any byte of a UTF-8 sequence is taken for part of a letter. }
  WordLetters = Letters + [#128..#255];
  { A variable in the builder's images. Without a network, nothing else tells urunc's line from one for Linux. }
  ImageMark = ' anoa.urunc=1';
  VariablesStart = 'UES' + NewLine;
  VariablesEnd = NewLine + 'UEE' + NewLine;

type
  TSpan = record
    Start, Finish: PChar;
    function IsEmpty: Boolean;
    function StartsWith(const Prefix: string): Boolean;
    function EndsWith(const Suffix: string): Boolean;
    { Drops the prefix, if it is there. }
    function Skip(const Prefix: string): Boolean;
    { Finish stands for nowhere. }
    function Find(const Part: string): PChar;
    function From(Place: PChar): TSpan;
    { Cuts off what lies before the place, and drops the separator there. }
    function TakeUpTo(Place: PChar): TSpan;
  end;

function Span(Start, Finish: PChar): TSpan;
begin
  Result.Start := Start;
  Result.Finish := Finish;
end;

function TSpan.IsEmpty: Boolean;
begin
  Result := Start = Finish;
end;

function TSpan.StartsWith(const Prefix: string): Boolean;
begin
  Result := (Finish - Start >= Length(Prefix)) and (CompareByte(Start^, Prefix[1], Length(Prefix)) = 0);
end;

function TSpan.EndsWith(const Suffix: string): Boolean;
begin
  Result := (Finish - Start >= Length(Suffix)) and From(Finish - Length(Suffix)).StartsWith(Suffix);
end;

function TSpan.Skip(const Prefix: string): Boolean;
begin
  Result := StartsWith(Prefix);
  if Result then
    Inc(Start, Length(Prefix));
end;

function TSpan.Find(const Part: string): PChar;
begin
  Result := Start;
  while (Result < Finish) and not From(Result).StartsWith(Part) do
    Inc(Result);
end;

function TSpan.From(Place: PChar): TSpan;
begin
  Result := Span(Place, Finish);
end;

function TSpan.TakeUpTo(Place: PChar): TSpan;
begin
  Result := Span(Start, Place);
  Start := Place + Ord(Place < Finish);
end;

procedure Append(var Words: PChar; const Text: TSpan);
begin
  Move(Text.Start^, Words^, Text.Finish - Text.Start);
  Inc(Words, Text.Finish - Text.Start);
end;

procedure Append(var Words: PChar; const Text: string);
begin
  Append(Words, Span(@Text[1], PChar(@Text[1]) + Length(Text)));
end;

procedure AddWord(var Words: PChar; const Prefix: string; const Text: TSpan);
begin
  Append(Words, Prefix);
  Append(Words, Text);
  Append(Words, #0);
end;

{ Variables }

{ The place after NAME=, or nil if the text does not begin so. }
function StartOfValue(const Text: TSpan): PChar;
begin
  if Text.IsEmpty or not (Text.Start^ in Letters + ['_']) then
    Exit(nil);
  Result := Text.Start;
  while (Result < Text.Finish) and (Result^ in Letters + Digits + ['_', '.', '-']) do
    Inc(Result);
  if not Text.From(Result).StartsWith('=') then
    Exit(nil);
  Inc(Result);
end;

{ The last line of a certificate or a key may look like a variable, because base64 is padded with equals signs. }
function EndsPem(const Lines: TSpan): Boolean;
begin
  Result := Lines.From(Lines.Find(NewLine)).StartsWith(NewLine + '-----END ');
end;

{ A value runs until the next NAME=. }
function EndOfVariable(const Text: TSpan; Separator: Char): PChar;

  function BeginsVariable(const Rest: TSpan): Boolean;
  begin
    Result := (StartOfValue(Rest) <> nil) and not ((Separator = NewLine) and EndsPem(Rest));
  end;

begin
  Result := Text.Find(Separator);
  while (Result < Text.Finish) and not BeginsVariable(Text.From(Result + 1)) do
    Result := Text.From(Result + 1).Find(Separator);
end;

{ DSN="host=db user=shop" is the one way to keep such a value whole on the line, so there the quotes count as on Linux.
  Returns the closing quote, or nil. }
function EndOfQuotedValue(const Value: TSpan): PChar;
begin
  if not Value.StartsWith('"') then
    Exit(nil);
  Result := Value.From(Value.Start + 1).Find('"');
  if (Result = Value.Finish) or (EndOfVariable(Value, ' ') > Result)
    or (EndOfVariable(Value.From(Result), ' ') <> Result + 1) then
    Result := nil;
end;

{ The configuration needs no quotes, but loses the same ones, so that no value depends on the version of urunc. }
function TakeValue(var Text: TSpan; Separator: Char): TSpan;
var
  Finish: PChar = nil;
begin
  if Separator = ' ' then
    Finish := EndOfQuotedValue(Text);
  if Finish = nil then
    Result := Text.TakeUpTo(EndOfVariable(Text, Separator))
  else
    Result := Text.TakeUpTo(Finish + 1);
  if EndOfQuotedValue(Result) = Result.Finish - 1 then
    Result := Span(Result.Start + 1, Result.Finish - 1);
end;

procedure AddVariable(var Words: PChar; const Name, Value: TSpan);
begin
  if Name.StartsWith('URUNIT_') then
    Exit;
  if Name.StartsWith('anoa.') or NamesDevice(Name.Start, Value.Finish - Name.Start) then
    Append(Words, OptionWord)
  else
    Append(Words, EnvironmentWord);
  Append(Words, Name);
  AddWord(Words, '', Value);
end;

procedure AddVariables(var Words: PChar; Text: TSpan; Separator: Char);
var
  Name: TSpan;
begin
  if StartOfValue(Text) = nil then
    Text.TakeUpTo(EndOfVariable(Text, Separator));
  while not Text.IsEmpty do
  begin
    Name := Span(Text.Start, StartOfValue(Text));
    Text.Start := Name.Finish;
    AddVariable(Words, Name, TakeValue(Text, Separator));
  end;
end;

{ Arguments }

{ urunc puts an argument with a space in single quotes, and leaves alone any that it holds. They are taken to come in
  pairs, but for apostrophes within a word. Returns the closing quote, or nil. }
function EndOfQuotedArgument(const Text: TSpan): PChar;
var
  IsOpen: Boolean = True;
  Next: Char;
begin
  if not Text.StartsWith(Apostrophe) then
    Exit(nil);
  Result := Text.Start;
  repeat
    Result := Text.From(Result + 1).Find(Apostrophe);
    if Result = Text.Finish then
      Exit(nil);
    Next := ' ';
    if Result + 1 < Text.Finish then
      Next := Result[1];
    if not ((Result[-1] in WordLetters + Digits) and (Next in WordLetters)) then
      IsOpen := not IsOpen;
  until not IsOpen and (Next = ' ');
  if Result < Text.Find(' ') then
    Result := nil;
end;

{ Leaves the space after it. }
function TakeArgument(var Text: TSpan): TSpan;
var
  Quote: PChar;
begin
  Quote := EndOfQuotedArgument(Text);
  if Quote = nil then
    Result := Span(Text.Start, Text.Find(' '))
  else
    Result := Span(Text.Start + 1, Quote);
  Text.Start := Result.Finish + Ord(Quote <> nil);
end;

{ The line }

{ The next space after the one that the text begins with, not counting those in a quoted value. }
function NextSpaceOutsideQuotes(Text: TSpan): PChar;
var
  Value: PChar;
begin
  Inc(Text.Start);
  Value := StartOfValue(Text);
  if (Value <> nil) and (EndOfQuotedValue(Text.From(Value)) <> nil) then
    Text.Start := EndOfQuotedValue(Text.From(Value));
  Result := Text.Find(' ');
end;

{ Finds init=PROGRAM --, and cuts the line off before it. Each argument follows a space. What looks so within a quoted
  value counts only if nothing else does: the quotes were then two unpaired ones, in a variable and in an argument. }
function TakeCommand(var Line: TSpan; out Name, Arguments: TSpan): Boolean;
var
  Space: PChar;
  HeedsQuotes: Boolean;
begin
  for HeedsQuotes := True downto False do
  begin
    Space := Line.Find(' ');
    while Space < Line.Finish do
    begin
      Arguments := Line.From(Space);
      if Arguments.Skip(' init=') or Arguments.Skip(' rdinit=') then
      begin
        Name := TakeArgument(Arguments);
        if Arguments.Skip(' --') and (Arguments.IsEmpty or Arguments.StartsWith(' ')) then
        begin
          Line.Finish := Space;
          Exit(True);
        end;
      end;
      if HeedsQuotes then
        Space := NextSpaceOutsideQuotes(Line.From(Space))
      else
        Space := Line.From(Space + 1).Find(' ');
    end;
  end;
  Result := False;
end;

{ Where the words begin that a hypervisor has appended. }
function StartOfDevices(const Arguments: TSpan): PChar;
var
  Place: PChar;
begin
  Result := Arguments.Finish;
  Place := Result;
  while Place > Arguments.Start do
  begin
    Dec(Place);
    if Place^ = ' ' then
    begin
      if not NamesDevice(Place + 1, Result - Place - 1) then
        Exit;
      Result := Place;
    end;
  end;
end;

{ Leaves what follows ip=, if urunc wrote that. A container without a network has none. }
function TakeAddress(var Line: TSpan; out Address: TSpan): Boolean;
var
  Rest: TSpan;
begin
  Rest := Line;
  Rest.TakeUpTo(Rest.Find(' ip='));
  Address := Rest.TakeUpTo(Rest.Find(' '));
  Result := Address.EndsWith(':urunc:eth0:off');
  if Result then
    Line := Rest;
end;

function SplitUruncLine(Line, Words: PChar; out Size: SizeInt): Boolean;
var
  Rest, Console, Name, Arguments, Address: TSpan;
  Cursor: PChar;
  IsUrunit: Boolean;
begin
  Size := 0;
  Cursor := Words;
  Rest := Span(Line, Line + StrLen(Line));
  if not (Rest.Skip('panic=-1 ') and Rest.StartsWith('console=') and TakeCommand(Rest, Name, Arguments)) then
    Exit(False);
  Console := Span(Rest.Start, Rest.Find(' '));
  Rest.Start := Console.Finish;
  IsUrunit := Name.EndsWith('/urunit');
  if TakeAddress(Rest, Address) then
    AddWord(Cursor, OptionWord, Address)
  else if not IsUrunit and (Rest.Find(ImageMark) = Rest.Finish) then
    Exit(False);
  AddVariables(Cursor, Rest, ' ');
  { Last, so that it hides no variable of that name. }
  AddWord(Cursor, EnvironmentWord, Console);

  Arguments.Finish := StartOfDevices(Arguments);
  Inc(Cursor, SplitCommandLine(Arguments.Finish, Cursor));
  { A space follows the dashes even if no argument does. }
  if Arguments.Finish - Arguments.Start = Length(' ') then
    Arguments.Skip(' ');
  if IsUrunit and Arguments.Skip(' ') then
    Name := TakeArgument(Arguments);
  AddWord(Cursor, OptionWord + 'init=', Name);
  while Arguments.Skip(' ') do
    AddWord(Cursor, ArgumentWord, TakeArgument(Arguments));
  Size := Cursor - Words;
  Result := True;
end;

function IsUrunitConfiguration(Text: PChar; Count: SizeInt): Boolean;
begin
  Result := Span(Text, Text + Count).StartsWith(VariablesStart) and (IndexChar(Text^, Count, #0) < 0);
end;

function SplitUrunitConfiguration(Text: PChar; Count: SizeInt; Words: PChar): SizeInt;
var
  Variables: TSpan;
  Cursor: PChar;
begin
  { From the end, because a value may hold the mark too. }
  Variables := Span(Text, Text + Count);
  while not (Variables.IsEmpty or Variables.EndsWith(VariablesEnd)) do
    Dec(Variables.Finish);
  if not Variables.IsEmpty then
    Dec(Variables.Finish, Length(VariablesEnd));
  Cursor := Words;
  AddVariables(Cursor, Variables, NewLine);
  Result := Cursor - Words;
end;

end.
