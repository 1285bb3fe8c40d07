{ The words of a command that was typed by hand, as into telnet: parted by spaces, with Redis's quotes and escapes.
  The line lies from Next up to Limit. }
unit Services.Redis.Words;

{$include anoa.inc}

interface

{ Whether a word follows. }
function SkipSpaces(var Next: PChar; Limit: PChar): Boolean;
{ Moves past a word, whose plain text it leaves where the word began. False if its quotes do not balance. }
function TakeWord(var Next: PChar; Limit: PChar; out Size: SizeInt): Boolean;
{ A web page can make a browser post commands to a port; these lines come before any such body. }
function LooksLikeHttp(Next, Limit: PChar): Boolean;

implementation

uses
  SysUtils, Services.Text;

const
  Spaces = [' ', #9, #13];

function SkipSpaces(var Next: PChar; Limit: PChar): Boolean;
begin
  while (Next < Limit) and (Next^ in Spaces) do
    Inc(Next);
  Result := Next < Limit;
end;

{ Next is just past the backslash. }
function TakeEscape(var Next: PChar; Limit: PChar): Char;
begin
  Result := Next^;
  Inc(Next);
  case Result of
    'a': Result := #7;
    'b': Result := #8;
    't': Result := #9;
    'n': Result := #10;
    'r': Result := #13;
    'x':
      if (Limit - Next >= 2) and (Next[0] in HexDigits) and (Next[1] in HexDigits) then
      begin
        Result := Chr(HexValue(Next[0]) * 16 + HexValue(Next[1]));
        Inc(Next, 2);
      end;
  end;
end;

function TakeWord(var Next: PChar; Limit: PChar; out Size: SizeInt): Boolean;
var
  Plain: PChar;
  Quote, Current: Char;
begin
  Plain := Next;
  Size := 0;
  Quote := #0;
  while (Next < Limit) and ((Quote <> #0) or not (Next^ in Spaces)) do
  begin
    Current := Next^;
    Inc(Next);
    if (Quote = #0) and (Current in ['"', '''']) then
    begin
      Quote := Current;
      Continue;
    end;
    if (Quote <> #0) and (Current = Quote) then
      Exit((Next = Limit) or (Next^ in Spaces));
    if (Current = '\') and (Next < Limit) and ((Quote = '"') or ((Quote = '''') and (Next^ = ''''))) then
      Current := TakeEscape(Next, Limit);
    Plain[Size] := Current;
    Inc(Size);
  end;
  Result := Quote = #0;
end;

function LooksLikeHttp(Next, Limit: PChar): Boolean;
const
  Size = Length('Host:');
begin
  Result := (Limit - Next >= Size) and ((StrLIComp(Next, 'POST ', Size) = 0) or (StrLIComp(Next, 'Host:', Size) = 0));
end;

end.
