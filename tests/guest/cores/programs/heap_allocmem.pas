{ AllocMem clears all that MemSize reports. }
program HeapAllocmem;

uses
  GuestChecks;

procedure AllocMemClearsTheWholeBlock;
var
  Block: PByte;
begin
  Block := GetMem(100);
  FillChar(Block^, MemSize(Block), 1);
  FreeMem(Block);
  Block := AllocMem(100);
  CheckEqual(Block[MemSize(Block) - 1], 0, 'the last byte');
  FreeMem(Block);
end;

begin
  RunWithoutLeaks([@AllocMemClearsTheWholeBlock]);
end.
