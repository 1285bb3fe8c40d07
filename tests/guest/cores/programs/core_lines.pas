{ Every core writes lines, some in pieces and some longer than the run-time library's buffer. }
program CoreLines;

uses
  Anoa.Cores;

procedure WriteLines(Unused: Pointer);
var
  Letter: Char;
  Line: Integer;
begin
  Letter := Chr(Ord('a') + CurrentCore);
  for Line := 1 to 100 do
  begin
    Write(Letter, Letter);
    WriteLn(StringOfChar(Letter, 60 * Line));
  end;
end;

var
  Tasks: array[0..3] of TTask;
  Core: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    Tasks[Core] := Spawn(Core, @WriteLines);
  for Core := 0 to CoreCount - 1 do
    Tasks[Core].Join;
end.
