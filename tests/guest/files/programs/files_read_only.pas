{ A share at /ro refuses every change. }
program FilesReadOnly;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, SysUtils, FileChecks;

procedure CheckReadOnly;
begin
  Assert((Contents('/ro/file') = 'fixed') and FileIsReadOnly('/ro/file'));
  Assert(Fails(FileCreate('/ro/new'), ESysEROFS) and Fails(FpOpen('/ro/file', O_RDWR, 0), ESysEROFS));
  Assert(Fails(FpUnlink('/ro/file'), ESysEROFS) and Fails(FpRename('/ro/file', '/ro/new'), ESysEROFS));
  Assert(Fails(FpMkdir('/ro/new', &777), ESysEROFS) and Fails(FpChmod('/ro/file', 0), ESysEROFS));
end;

begin
  CheckReadOnly;
  WriteLn('finished');
end.
