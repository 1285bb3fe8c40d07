{ Text files. }
program FilesText;

{$mode objfpc}{$H+}{$assertions on}

uses
  SysUtils, FileChecks;

procedure CheckTextFiles;
var
  Notes: Text;
  Line: string;
  Index: Integer;
begin
  Assign(Notes, 'Notes für 日本.txt');
  Rewrite(Notes);
  for Index := 1 to 999 do
    WriteLn(Notes, 'line ', Index);
  Close(Notes);
  Append(Notes);
  Write(Notes, 'line 1000'#13#10);
  Close(Notes);
  Reset(Notes);
  for Index := 1 to 1000 do
  begin
    ReadLn(Notes, Line);
    Assert(Line = 'line ' + IntToStr(Index));
  end;
  Assert(Eof(Notes));
  Close(Notes);
  Rename(Notes, 'renamed');
  Erase(Notes);
  Assert(not FileExists('renamed'));
end;

begin
  RunInEachFolder(@CheckTextFiles);
end.
