{ A sandbox that has read or written far and wide keeps little of it. }
program MemoryIdleSandbox;

uses
  SysUtils, Kernel.Base.Sizes, Kernel.Mem.Pages, GuestChecks, IsolatedCalls, Mapped;

var
  Room: PByte;

procedure Roam;
var
  Index: SizeInt;
begin
  for Index := 0 to 499 do
    if ParamStr(1) = 'write' then
      CheckEqual(InterlockedIncrement(PLongInt(Room + Index * 2 * MiB)^), 1, 'a fresh page')
    else
      CheckEqual(Room[Index * 2 * MiB], 0, 'zeroes');
end;

var
  Before: SizeInt;
begin
  Room := Map(GiB);
  StartIsolated(@Roam);
  Before := FreePageTotal;
  Check(RunIsolated and RunIsolated, 'the handler returns');
  while Before - FreePageTotal > 250 do
    Sleep(1);
  WriteLn('finished');
end.
