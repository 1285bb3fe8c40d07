{ A file of the share at /rw is replaced while it is open. }
program FilesReplaced;

{$mode objfpc}{$H+}{$assertions on}

uses
  Classes, SysUtils, FileChecks;

procedure CheckReplacedWhileOpen;
var
  Former: TFileStream;
begin
  Former := TFileStream.Create('/rw/greeting', fmOpenReadWrite);
  Save('/rw/greeting.new', 'a longer greeting');
  Assert(RenameFile('/rw/greeting.new', '/rw/greeting'));
  Assert((Former.Size = 5) and (Former.ReadByte = Ord('h')));
  FileTruncate(Former.Handle, 0);
  Former.Free;
end;

begin
  CheckReplacedWhileOpen;
  WriteLn('finished');
end.
