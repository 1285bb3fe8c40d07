{ In a guest of 64 MiB, cores that never yield still give up their pages. }
program HeapBusyCores;

uses
  SysUtils, Anoa.Cores, Kernel.Base.Sizes, GuestChecks;

var
  Spinning: LongInt;

procedure Spin(Unused: Pointer);
begin
  InterlockedIncrement(Spinning);
  while InterlockedExchangeAdd(Spinning, 0) > 0 do
    ;
end;

procedure BusyCoresGivePages;
var
  Core: Integer;
begin
  for Core := 1 to CoreCount - 1 do
    Spawn(Core, @Spin);
  while Spinning < CoreCount - 1 do
    Sleep(1);
  FreeMem(GetMem(48 * MiB));
  Spinning := 0;
end;

begin
  RunWithoutLeaks([@BusyCoresGivePages]);
end.
