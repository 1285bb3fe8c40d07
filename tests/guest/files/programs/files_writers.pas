{ Threads that write to one file at once lose no line. }
program FilesWriters;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, Classes, SysUtils, Anoa.Cores, FileChecks;

const
  Writers = 24;
  LinesEach = 20;

var
  Log: THandle;

procedure WriteLines(Writer: Pointer);
var
  Line: string;
  Index: Integer;
  Own: THandle;
begin
  Own := FpOpen('appended', O_WRONLY or O_CREAT or O_APPEND, &644);
  for Index := 1 to LinesEach do
  begin
    Line := Format('%d.%d'#10, [PtrUInt(Writer), Index]);
    Assert(FileWrite(Log, Line[1], Length(Line)) = Length(Line));
    Assert(FileWrite(Own, Line[1], Length(Line)) = Length(Line));
  end;
  FileClose(Own);
end;

procedure CheckAllLines(const Name: string);
var
  Lines: TStringList;
begin
  Lines := TStringList.Create;
  Lines.Sorted := True;
  Lines.Text := Contents(Name);
  Assert((Lines.Count = Writers * LinesEach) and DeleteFile(Name));
  Lines.Free;
end;

procedure CheckThreadsWritingAtOnce;
var
  Tasks: array[1..Writers] of TTask;
  Index: PtrInt;
begin
  Log := FileCreate('log');
  for Index := 1 to Writers do
    Tasks[Index] := Spawn(Index mod CoreCount, @WriteLines, Pointer(Index));
  for Index := 1 to Writers do
    Tasks[Index].Join;
  FileClose(Log);
  CheckAllLines('log');
  CheckAllLines('appended');
end;

begin
  RunInEachFolder(@CheckThreadsWritingAtOnce);
end.
