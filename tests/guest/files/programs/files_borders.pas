{ Links and renames do not cross the borders of the shares at /rw, /ro and /rw/inner. }
program FilesBorders;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, FileChecks;

procedure CheckBorders;
const
  Escapes: array[0..3] of string = ('absolute', 'relative', 'folder/up/ro/file', 'host');
var
  Link: string;
begin
  Assert((Contents('/rw/folder/inside') = 'hello') and (Contents('/rw/../ro/file') = 'fixed'));
  for Link in Escapes do
    Assert(Fails(FpOpen('/rw/' + Link, O_RDWR or O_CREAT, &666), ESysEACCES), Link);
  Assert(Fails(FpOpen('/rw/loop', O_RDONLY, 0), ESysELOOP));
  Assert(Contents('/rw/inner/file') = 'inner');
  Assert(Fails(FpRename('/rw/greeting', '/tmp/greeting'), ESysEXDEV) and Fails(FpRmdir('/rw/inner'), ESysEBUSY));
end;

begin
  CheckBorders;
  WriteLn('finished');
end.
