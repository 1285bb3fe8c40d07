{ Splits each line of the input as a command line, or with an argument as urunit's configuration. Input and output end
  at pages that fault, so any access beyond the text or the promised room ends the program. }
program SplitWords;

{$include anoa.inc}

uses
  BaseUnix, HexLines, Kernel.Boot.CommandLine, Kernel.Boot.Urunc;

const
  Page = 4096;
  Room = 256 * Page;

{ The end of a stretch of memory. }
function NewFence: PChar;
begin
  Result := FpMmap(nil, Room + Page, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0) + Room;
  Assert(FpMprotect(Result, Page, PROT_NONE) = 0);
end;

var
  Bytes, Split: string;
  TextFence, WordsFence, Text, Words: PChar;
  Size: SizeInt;
begin
  TextFence := NewFence;
  WordsFence := NewFence;
  while ReadHexLine(Bytes) do
  begin
    Words := WordsFence - RoomForWords(Length(Bytes));
    if ParamCount = 0 then
      Bytes := Bytes + #0;
    Text := TextFence - Length(Bytes);
    Move(PChar(Bytes)^, Text^, Length(Bytes));
    Size := 0;
    if ParamCount = 0 then
    begin
      if not SplitUruncLine(Text, Words, Size) then
        Size := SplitCommandLine(Text, Words);
    end
    else if IsUrunitConfiguration(Text, Length(Bytes)) then
      Size := SplitUrunitConfiguration(Text, Length(Bytes), Words);
    SetString(Split, Words, Size);
    WriteLn(ToHex(Split));
  end;
  WriteLn('finished');
end.
