{ glibc's malloc gives NULL when memory has run out, in any arena and in a sandbox, and realloc moves pages without
  copying them. A shared mapping that is left at the exit reaches its file. }
program MemoryMalloc;

{$mode objfpc}{$H+}

uses
  SysUtils, BaseUnix, GuestChecks, IsolatedCalls, Mapped, Kernel.Mem.Pages;

const
  MiB = 1024 * 1024;
  MADV_DONTNEED = 4;

function malloc(Size: SizeUInt): Pointer; cdecl; external 'c';
function realloc(Block: Pointer; Size: SizeUInt): Pointer; cdecl; external 'c';
procedure free(Block: Pointer); cdecl; external 'c';
function sbrk(Step: PtrInt): PByte; cdecl; external 'c';
function madvise(Address: Pointer; Size: SizeUInt; Advice: LongInt): LongInt; cdecl; external 'c';
function mlock(Address: Pointer; Size: SizeUInt): LongInt; cdecl; external 'c';
function mincore(Address: Pointer; Size: SizeUInt; out Resident): LongInt; cdecl; external 'c';
function posix_fallocate(Descriptor: LongInt; Offset, Size: Int64): LongInt; cdecl; external 'c';
procedure _exit(Code: LongInt); cdecl; external 'c';

var
  BreakAtSnapshot: PByte;

function Exhaust(Size: Pointer): PtrInt;
var
  Newest, Block: PPointer;
begin
  Result := 0;
  Newest := nil;
  repeat
    Block := malloc(PtrUInt(Size));
    if Block = nil then
      Break;
    { A sandbox's pages count only once they are touched. }
    if FpGetPid <> 1 then
      FillChar(Block^, PtrUInt(Size), 1);
    Block^ := Newest;
    Newest := Block;
    Inc(Result, PtrUInt(Size));
  until False;
  while Newest <> nil do
  begin
    Block := Newest;
    Newest := Block^;
    FillChar(Block^, PtrUInt(Size), 2);
    free(Block);
  end;
  Check(Result > 4 * MiB, 'malloc fails only when memory is short');
  Check(Result < PageTotal * Page, 'and promises no page twice');
end;

procedure Grow;
var
  Block: PByte;
  Size, Index: SizeInt;
begin
  Size := FreePageTotal * Page div 3 * 2;
  Block := malloc(Size);
  for Index := 0 to Size div Page - 1 do
    Block[Index * Page] := Index mod 251;
  Block := realloc(Block, Size + MiB);
  Check(Block <> nil, 'realloc needs no room for a copy');
  Check(realloc(Block, 2 * Size) = nil, 'but for what it adds');
  Check(FreePageTotal * Page < Size div 2 - MiB div 2, 'which it takes at once');
  for Index := 0 to Size div Page - 1 do
    Check(Block[Index * Page] = Index mod 251, 'the contents move along');
  free(Block);
end;

procedure LockPages;
var
  Pages: PByte;
  Resident: array[0..2] of Byte;
begin
  Pages := Map(3 * Page);
  madvise(Pages, 3 * Page, MADV_DONTNEED);
  Check((mlock(Pages + Page + 1, 1) = 0) and (mincore(Pages, 3 * Page, Resident) = 0), 'mlock and mincore');
  Check((Resident[0] = 0) and (Resident[1] = 1) and (Resident[2] = 0), 'only a locked page is resident');
  FpMunmap(Pages, 3 * Page);
  Check((mlock(Pages, 1) < 0) and (mincore(Pages, 1, Resident) < 0), 'neither takes a hole');
end;

procedure MoveBreak;
var
  Start: PByte;
begin
  Start := sbrk(3 * Page);
  Check(CanWrite(Start + 2 * Page), 'sbrk gives memory');
  Check((sbrk(1000 * MiB) = Pointer(-1)) and (sbrk(-3 * Page) = Start + 3 * Page), 'but not too much');
  Check(not CanWrite(Start + 2 * Page), 'and takes it back');
end;

procedure Handle;
begin
  Check(sbrk(Page) = BreakAtSnapshot, 'a sandbox starts with the snapshot''s break');
  Check(malloc(1000 * MiB) = nil, 'a sandbox gets NULL');
  Exhaust(Pointer(MiB));
end;

var
  Descriptor: LongInt;
begin
  Grow;
  LockPages;
  MoveBreak;
  Exhaust(Pointer(MiB));
  WaitForThreadTerminate(BeginThread(@Exhaust, Pointer(60000)), 0);
  BreakAtSnapshot := sbrk(0);
  StartIsolated(@Handle);
  Check(RunIsolated and RunIsolated, 'the handler returns');
  Exhaust(Pointer(2000));
  WaitForThreadTerminate(BeginThread(@Exhaust, Pointer(2000)), 0);
  Descriptor := FpOpen('/share/left', O_RDWR or O_CREAT, &644);
  CheckEqual(posix_fallocate(Descriptor, 0, 3), 0, 'posix_fallocate');
  StrCopy(FpMmap(nil, Page, ReadWrite, MAP_SHARED, Descriptor, 0), 'kept');
  WriteLn('finished');
  Flush(Output);
  _exit(0);
end.
