{ A listing goes on while its files are deleted. }
program FilesFinding;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, SysUtils, FileChecks;

procedure CheckDeletingWhileFinding;
const
  Count = 200;
var
  Found: TSearchRec;
  Index: Integer;
begin
  for Index := 1 to Count do
    FileClose(FileCreate(StringOfChar('n', Index + 48) + IntToStr(Index) + '.dat'));
  Assert((FileCreate(StringOfChar('n', 256)) < 0) and (FpGetErrno = ESysENAMETOOLONG));
  Index := 0;
  if FindFirst('*.dat', faAnyFile, Found) = 0 then
    repeat
      Assert(DeleteFile(Found.Name));
      Inc(Index);
    until FindNext(Found) <> 0;
  FindClose(Found);
  Assert(Index = Count);
end;

begin
  RunInEachFolder(@CheckDeletingWhileFinding);
end.
