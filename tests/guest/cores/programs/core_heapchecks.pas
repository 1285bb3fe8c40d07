{ Misuses the heap in the way that the argument names. }
program CoreHeapChecks;

uses
  SysUtils;

var
  Block: PByte;
begin
  Block := nil;
  if ReAllocMem(Block, 0) <> nil then
    Halt(1);
  Block := GetMem(5);
  ReAllocMem(Block, 20);
  Block[19 + Ord(ParamStr(1) = 'overrun')] := 1;
  FreeMem(Block);
  if ParamStr(1) = 'twice' then
    FreeMem(Block);
  WriteLn('finished');
end.
