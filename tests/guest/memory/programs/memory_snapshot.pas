{ A sandbox sees the snapshot's mappings, whatever the program or an earlier request has done to its own. }
program MemorySnapshot;

uses
  BaseUnix, GuestChecks, IsolatedCalls, Mapped;

const
  MADV_DONTNEED = 4;
  Extra = Pointer($600000000000);

var
  Written, Untouched, Guarded: PByte;
  Global: array[1..2 * Page] of Byte;

procedure CheckAsAtSnapshot;
begin
  Check((Written[0] = 1) and (Untouched[0] = 0) and CanWrite(Written), 'the contents');
  Check(not CanWrite(Guarded) and not CanWrite(Extra) and CanWrite(Align(@Global, Page)), 'the protections');
end;

procedure Scribble;
begin
  Written[0] := 2;
  Untouched[0] := 2;
end;

procedure Rearrange;
begin
  CheckEqual(Protect(Guarded, Page, ReadWrite), 0, 'mprotect');
  CheckEqual(Guarded[0], 3, 'a page keeps its contents while it cannot be used');
  Guarded[0] := 4;
  CheckEqual(Protect(Align(@Global, Page), Page, PROT_READ), 0, 'mprotect of a global');
  CheckEqual(Advise(Written, Page, MADV_DONTNEED), 0, 'madvise');
  CheckEqual(Written[0], 0, 'a discarded page');
  FpMunmap(Untouched, Page);
  FpMmap(Extra, Page, ReadWrite, MAP_PRIVATE or MAP_ANONYMOUS or MAP_FIXED, -1, 0);
  Check(CanWrite(Extra), 'mmap');
end;

{ What a request does is told by a file, since nothing else outlives it. }
procedure Handle;
begin
  CheckAsAtSnapshot;
  Scribble;
  if FpUnlink('/tmp/rearrange') = 0 then
    Rearrange;
end;

var
  Round: Integer;
begin
  Written := Map(Page);
  Written[0] := 1;
  Untouched := Map(Page);
  Guarded := Map(Page);
  Guarded[0] := 3;
  Protect(Guarded, Page, PROT_NONE);
  StartIsolated(@Handle, 100000);
  for Round := 1 to 12 do
  begin
    if Round mod 3 = 0 then
      FpSymlink('x', '/tmp/rearrange');
    Check(RunIsolated, 'the handler returns');
    if Round < 6 then
      Check((Written[0] = 1) and (Untouched[0] = 0), 'the program sees nothing of it')
    else if Round = 6 then
    begin
      CheckAsAtSnapshot;
      Scribble;
      Rearrange;
    end;
  end;
  WriteLn('finished');
end.
