{ A reservation takes memory only where it is written. }
program MemoryReservation;

uses
  BaseUnix, Kernel.Base.Sizes, Kernel.Mem.Pages, GuestChecks, Mapped;

procedure Reserve(Protection: LongInt);
const
  MADV_DONTNEED = 4;
var
  Before, Index: SizeInt;
  Room: PByte;
begin
  Before := FreePageTotal;
  Room := Map(100 * GiB, Protection);
  Check(Before - FreePageTotal <= 1, 'it takes no more than its record');
  CheckEqual(Protect(Room, 100 * GiB, ReadWrite), 0, 'it can be opened');
  for Index := 0 to 9999 do
    CheckEqual(Room[Index * Page], 0, 'it reads as zeroes');
  Check(Before - FreePageTotal < 30, 'reading takes only page tables');
  for Index := 0 to 99 do
    Room[Index * GiB] := Index + 1;
  for Index := 0 to 99 do
    CheckEqual(Room[Index * GiB] + Room[Index * GiB + Page], Index + 1, 'each page is its own');
  CheckEqual(Advise(Room, 100 * GiB, MADV_DONTNEED), 0, 'its pages can be given back');
  Check(Before - FreePageTotal <= 1, 'with their tables');
  CheckEqual(FpMunmap(Room, 100 * GiB), 0, 'and so can it');
end;

procedure ReserveBothWays;
begin
  Reserve(PROT_NONE);
  Reserve(ReadWrite);
end;

begin
  RunWithoutLeaks([@ReserveBothWays]);
end.
