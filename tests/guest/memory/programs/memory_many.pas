{ There can be as many mappings as on Linux, and no more. }
program MemoryMany;

uses
  BaseUnix, GuestChecks, Mapped;

procedure SplitUntilRefused;
var
  Room: PByte;
  Splits: SizeInt = 0;
begin
  Room := Map(100000 * Page);
  while Protect(Room + (2 * Splits + 1) * Page, Page, PROT_READ) = 0 do
    Inc(Splits);
  CheckEqual(FpGetErrno, ESysENOMEM, 'the refusal');
  CheckEqual(Splits, 65530 div 2, 'the limit');
  CheckEqual(Protect(Room, 100000 * Page, ReadWrite), 0, 'they can be joined again');
  CheckEqual(Protect(Room + Page, Page, PROT_READ), 0, 'which makes room');
  FpMunmap(Room, 100000 * Page);
end;

begin
  RunWithoutLeaks([@SplitUntilRefused]);
end.
