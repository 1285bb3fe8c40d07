{ FIONREAD tells how much of a file is left. }
program FilesAvailable;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, SysUtils, FileChecks;

procedure CheckAvailable;
const
  FIONREAD = $541B;
var
  Handle: THandle;
  Count: LongInt = -1;
begin
  Save('/tmp/file', 'abcdef');
  Handle := FpOpen(PChar('/tmp/file'), O_RDONLY, 0);
  FpLseek(Handle, 2, SEEK_SET);
  Assert((FpIoctl(Handle, FIONREAD, @Count) = 0) and (Count = 4));
  FileClose(Handle);
  DeleteFile('/tmp/file');
end;

begin
  RunOnLastCore(@CheckAvailable);
end.
