{ Mappings of files behave as Linux's do, and leak nothing: in memory, on a share, and in a sandbox. A library is mapped
  where it lies in the image. }
program MemoryFiles;

uses
  SysUtils, BaseUnix, Syscall, Anoa.Cores, GuestChecks, IsolatedCalls, Mapped, RandomFileMappings, Kernel.Linux.Paging,
  Kernel.Mem.Pages;

type
  TAnswer = function: LongInt;

const
  { Each page holds its number at 16, and after that code that returns 42. }
  LibraryPages = 1024;
  Number = 16;
  Code = 32;
  MAP_DENYWRITE = $800;

var
  Loaded, Counter: PByte;
  Raced: PLongInt;
  Stores: LongInt;
  Racing: Boolean;

function Runs(Place: Pointer): Boolean;
begin
  try
    Result := TAnswer(Place)() = 42;
  except
    on EAccessViolation do
      Result := False;
  end;
end;

{ As ld.so does: the whole span, then code and data over it. }
function LoadLibrary: PByte;
var
  Descriptor: LongInt;
begin
  Descriptor := FpOpen('/library', O_RDONLY, 0);
  Result := FpMmap(nil, LibraryPages * Page, PROT_READ, MAP_PRIVATE or MAP_DENYWRITE, Descriptor, 0);
  Check(Result <> MAP_FAILED, 'the span');
  FpMmap(Result + Page, Page, PROT_READ or PROT_EXEC, MAP_PRIVATE or MAP_FIXED, Descriptor, Page);
  FpMmap(Result + 3 * Page, 2 * Page, ReadWrite, MAP_PRIVATE or MAP_FIXED, Descriptor, 2 * Page);
  FpClose(Descriptor);
  Check(Runs(Result + Page + Code) and not Runs(Result + Code), 'only code runs');
  Check((Result[3 * Page + Number] = 2) and (Result[4 * Page + Number] = 3), 'the data');
  Result[3 * Page + Number] := 99;
  CheckEqual(Result[2 * Page + Number], 2, 'a write is private');
  Protect(Result + 3 * Page, Page, PROT_READ);
  Check(not CanWrite(Result + 3 * Page) and (Result[3 * Page + Number] = 99), 'RELRO');
end;

procedure UseLibrary;
var
  Before, Index: SizeInt;
  Start: PByte;
begin
  Before := FreePageTotal;
  Start := LoadLibrary;
  for Index := 5 to LibraryPages - 1 do
    CheckEqual(Start[Index * Page + Number], Index mod 256, 'a page of the library');
  Check(Before - FreePageTotal < 50, 'the library is not copied');
  FpMunmap(Start, LibraryPages * Page);
end;

procedure MakeCallsInMemory;
begin
  MakeRandomFileCalls;
  FpUnlink('mapped');
end;

procedure KeepStoring(Unused: Pointer);
begin
  while Racing do
  begin
    Inc(Raced[Stores div 4 mod 1024]);
    Inc(Stores);
    CanWrite(PByte(Raced) + (1 + Stores mod 3) * Page);
    Yield;
  end;
end;

{ A store that a write-back has missed would be missing from the file. }
procedure RaceWithStores;
var
  Descriptor, Round, Sum, Value: LongInt;
  Saved: array[1..1024] of LongInt;
  Task: TTask;
begin
  Descriptor := FpOpen('/share/raced', O_RDWR or O_CREAT, &644);
  FpFtruncate(Descriptor, Page);
  Raced := FpMmap(nil, 4 * Page, ReadWrite, MAP_SHARED, Descriptor, 0);
  Racing := True;
  Task := Spawn(CoreCount - 1, @KeepStoring);
  for Round := 1 to 50 do
  begin
    FpFtruncate(Descriptor, (1 + Round mod 4) * Page);
    CheckEqual(Do_SysCall(syscall_nr_msync, PtrInt(Raced), 4 * Page, 0), 0, 'msync');
  end;
  Racing := False;
  Task.Join;
  FpMunmap(Raced, 4 * Page);
  FpRead(Descriptor, PChar(@Saved), SizeOf(Saved));
  FpClose(Descriptor);
  Sum := 0;
  for Value in Saved do
    Inc(Sum, Value);
  Check((Sum = Stores) and (Sum > 0), 'every store reaches the file');
end;

procedure Handle;
begin
  Check((Loaded[4 * Page + Number] = 3) and (Loaded[3 * Page + Number] = 99), 'a library''s data is the snapshot''s');
  Loaded[4 * Page + Number] := 0;
  Inc(Counter^);
  if Counter^ = 3 then
    MakeCallsInMemory;
  if Counter^ >= 3 then
    LoadLibrary;
end;

procedure UseSandboxes;
var
  Descriptor, Round: Integer;
begin
  Loaded := LoadLibrary;
  Descriptor := FpOpen('/share/counter', O_RDWR or O_CREAT, &644);
  FpFtruncate(Descriptor, 1);
  Counter := FpMmap(nil, Page, ReadWrite, MAP_SHARED, Descriptor, 0);
  FpClose(Descriptor);
  StartIsolated(@Handle);
  for Round := 1 to 5 do
    Check(RunIsolated and (Counter^ = Round), 'a sandbox shares a file''s mapping');
  CheckEqual(Loaded[4 * Page + Number], 3, 'and not a library''s data');
end;

procedure MakeCallsOnShare;
begin
  FpChdir('/share');
  MakeRandomFileCalls;
  FpChdir('/');
end;

begin
  MakeCallsInMemory;
  RunWithoutLeaks([@UseLibrary, @MakeCallsInMemory, @MakeCallsOnShare]);
  RaceWithStores;
  UseSandboxes;
  WriteLn('finished');
end.
