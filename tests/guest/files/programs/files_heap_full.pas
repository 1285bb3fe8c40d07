{ With the heap full, a file can still be used and closed from any core, as a finally block would. }
program FilesHeapFull;

{$mode objfpc}{$H+}{$assertions on}

uses
  SysUtils, FileChecks;

procedure CloseWhileFull;
var
  Handle: LongInt;
  Block, Last: PPointer;
begin
  Handle := FileCreate('/tmp/a');
  Last := nil;
  try
    repeat
      Block := GetMem(1000);
      Block^ := Last;
      Last := Block;
    until False;
  except
    on EOutOfMemory do
      Assert(FileSeek(Handle, 5, fsFromBeginning) = 5);
  end;
  FileClose(Handle);
  while Last <> nil do
  begin
    Block := Last;
    Last := Block^;
    FreeMem(Block);
  end;
  Assert(DeleteFile('/tmp/a'));
end;

begin
  RunOnLastCore(@CloseWhileFull);
end.
