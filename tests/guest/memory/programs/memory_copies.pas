{ CopyIn and CopyOut move just their bytes, at each size and alignment, and fail on just the first byte too many. }
program MemoryCopies;

uses
  BaseUnix, Kernel.Mem.Vm.Access, GuestChecks, Mapped;

var
  Source, Target: PByte;
  Count, Offset, Index: Integer;
begin
  Source := Map(3 * Page) + Page;
  Protect(Source - Page, Page, PROT_NONE);
  Protect(Source + Page, Page, PROT_NONE);
  Target := GetMem(Page);
  for Index := 0 to Page - 1 do
    Source[Index] := Index mod 251 + 1;
  for Count := 0 to 200 do
  begin
    for Offset := 0 to 3 do
    begin
      FillChar(Target^, Page, 0);
      Check(CopyIn(Target[Offset + 1], Source + Offset, Count), 'a good copy');
      Check((CompareByte(Target[Offset + 1], Source[Offset], Count) = 0) and (Target[Offset] = 0)
        and (Target[Offset + 1 + Count] = 0), 'moves its bytes and no others');
    end;
    Check(CopyIn(Target^, Source + Page - Count, Count) and CopyOut(Source + Page - Count, Target^, Count),
      'up to a gap');
    Check(not CopyIn(Target^, Source + Page - Count, Count + 1), 'reading past it');
    Check(not CanCopyOut(Source + Page - Count, Count + 1), 'asking to write past it');
    Check(not CopyOut(Source + Page - Count, Target^, Count + 1), 'writing past it');
  end;
  WriteLn('finished');
end.
