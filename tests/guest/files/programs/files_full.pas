{ A file system in memory that is full. }
program FilesFull;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, Classes, SysUtils, Anoa.Cores, Kernel.Mem.Pages;

procedure CheckFullFileSystem;
var
  Block: string;
  Handle: THandle;
  Count: Integer;
  Before: SizeInt;
begin
  Block := StringOfChar('x', 50000);
  Before := FreePageTotal;
  Handle := FileCreate('/tmp/large');
  while FileWrite(Handle, Block[1], Length(Block)) > 0 do
    ;
  Assert((FpGetErrno = ESysENOSPC) and (FileSeek(Handle, 0, fsFromEnd) > DiskSize(0) div 10 * 9));
  FileClose(Handle);
  FreeMem(GetMem(DiskSize(0) div 2));
  DeleteFile('/tmp/large');
  Assert(FreePageTotal > Before - 100);
  Count := 0;
  while CreateDir('/tmp/' + IntToStr(Count)) do
  begin
    Inc(Count);
    Yield;
  end;
  Assert((FpGetErrno = ESysENOSPC) and (Count > 20000));
  for Count := Count - 1 downto 0 do
  begin
    Assert(RemoveDir('/tmp/' + IntToStr(Count)));
    Yield;
  end;
end;

var
  Space: Int64;
begin
  Space := DiskFree(0);
  CheckFullFileSystem;
  Assert(DiskFree(0) = Space);
  WriteLn('finished');
end.
