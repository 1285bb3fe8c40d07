{ The heap's code goes round for ever in a list that the handler has spoiled. }
program SandboxStuckInKernel;

uses
  BaseUnix, Kernel.Mem.Heap.Spans, Kernel.Mem.Slabs, GuestChecks, IsolatedCalls;

procedure Handle;
var
  Slab: PSlab;
begin
  if FpRmdir('/tmp/spoil') <> 0 then
    Exit;
  Slab := @SpanOf(GetMem(3000))^.Slab;
  Slab^.FreeBlocks := nil;
  Slab^.CutUpTo := SmallestSlot;
  Slab^.Next := Slab;
  Slab^.Previous := Slab;
  GetMem(3000);
end;

begin
  StartIsolated(@Handle, 100);
  FpMkdir('/tmp/spoil', &755);
  Check(not RunIsolated, 'it is ended');
  Check(RunIsolated, 'the next is served');
  WriteLn('finished');
end.
