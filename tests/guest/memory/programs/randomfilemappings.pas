{ Seeded calls that map one file, through two descriptors, between reads, writes and resizes of it. It prints every
  result, and compiles for Linux too. }
unit RandomFileMappings;

{$mode objfpc}{$H+}
{$rangechecks off}{$overflowchecks off}

interface

{ Leaves the file "mapped" in the current folder. }
procedure MakeRandomFileCalls;

implementation

uses
  SysUtils, BaseUnix, Syscall, RandomMappings;

const
  FilePages = 14;

var
  Descriptors: array[0..2] of LongInt;

{ Few places, so that the ways to one byte meet. }
function SomePlace: PtrInt;
begin
  Result := OneOf([0, 100, Page - 1]);
end;

function SomeOffset: PtrInt;
begin
  Result := Random(FilePages) * Page + SomePlace;
end;

function FileSize: Int64;
begin
  Result := FpLseek(Descriptors[0], 0, SEEK_END);
end;

{ What a mapping has written past the end, in the last page, lasts or not as the file system pleases. }
procedure Resize;
var
  Size: Int64;
begin
  Size := (Random(FilePages) + Random(FilePages)) div 2 * Page;
  WriteLn('ftruncate ', Size, ' = ', Answer(FpFtruncate(Descriptors[0], Size)));
end;

procedure WriteToFile;
var
  Offset: Int64;
  Data: string;
begin
  Offset := SomeOffset;
  Data := StringOfChar(Chr(Random(256)), OneOf([1, 1, 200, Page + 1]));
  if Offset + Length(Data) > FileSize then
    Data := Data + StringOfChar('+', -(Offset + Length(Data)) and (Page - 1));
  WriteLn('pwrite ', Offset, ' = ', Answer(FpPwrite(Descriptors[0], PChar(Data), Length(Data), Offset)));
end;

procedure ReadFromFile;
var
  Offset, Count, Sum, Index: Int64;
  Data: array[0..2 * Page - 1] of Byte;
begin
  Offset := SomeOffset;
  Count := Answer(FpPread(Descriptors[Random(2)], @Data, OneOf([1, 200, SizeOf(Data)]), Offset));
  Sum := 0;
  for Index := 0 to Count - 1 do
    Sum := Sum * 31 + Data[Index];
  WriteLn('pread ', Offset, ' = ', Count, ' ', Sum);
end;

{ From one page, since Linux does not always join neighbours. What a failed move leaves of its target is unsettled. }
procedure Remap(Address: PtrInt);
const
  ToTarget = 3;
var
  Target, Flags: PtrInt;
begin
  Target := Window + Random(WindowPages) * Page;
  Flags := OneOf([0, 2, ToTarget, ToTarget]);
  if (Flags = ToTarget) and (Do_SysCall(syscall_nr_madvise, Address, Page, 0) <> 0) then
    Flags := 0;
  WriteLn('mremap ', Flags, ' = ',
    Answer(Do_SysCall(syscall_nr_mremap, Address, Page, Random(4) * Page, Flags, Target)));
end;

procedure MakeRandomCall;
var
  Address, Size, Argument, Flags: PtrInt;
begin
  Address := Window + Random(WindowPages) * Page;
  Size := Random(7) * Page;
  Write(Address - Window, ' ', Size, ' ');
  case Random(40) of
    0..4:
      begin
        Flags := OneOf([MAP_PRIVATE, MAP_SHARED, MAP_SHARED, MAP_PRIVATE or MAP_ANONYMOUS]) or MAP_FIXED;
        Argument := SomeProtection;
        Write('mmap ', Flags, ' ', Argument, ' = ');
        WriteLn(Answer(Do_SysCall(syscall_nr_mmap, Address, Size, Argument, Flags,
          Descriptors[OneOf([0, 0, 0, 0, 1, 1, 2])], Random(FilePages - 4) * Page)));
      end;
    5: WriteLn('munmap = ', Answer(Do_SysCall(syscall_nr_munmap, Address, Size)));
    6, 7: WriteLn('mprotect = ', Answer(Do_SysCall(syscall_nr_mprotect, Address, Size, SomeProtection)));
    8: WriteLn('madvise = ', Answer(Do_SysCall(syscall_nr_madvise, Address, Size, 4)));
    9: WriteLn('msync = ', Answer(Do_SysCall(syscall_nr_msync, Address, Size, Random(9))));
    10: WriteLn('fsync = ', Answer(Do_SysCall(syscall_nr_fsync, Descriptors[Random(2)])));
    11: Resize;
    12..14: WriteToFile;
    15..19: ReadFromFile;
    20: WriteLn('read into it = ', Answer(FpPread(Descriptors[1], Pointer(Address), Ord(FileSize > 0), 0)));
    29, 30: Remap(Address);
    21..28: WriteLn('store = ', Use(Pointer(Address + SomePlace), True));
  else
    WriteLn('load = ', Use(Pointer(Address + SomePlace), False));
  end;
end;

procedure MakeRandomFileCalls;
var
  Index: Integer;
begin
  RandSeed := 12;
  Descriptors[0] := FpOpen('mapped', O_RDWR or O_CREAT or O_TRUNC, &644);
  Descriptors[1] := FpOpen('mapped', O_RDONLY, 0);
  Descriptors[2] := FpOpen('mapped', O_WRONLY, 0);
  for Index := 1 to 4000 do
    MakeRandomCall;
  for Index in Descriptors do
    FpClose(Index);
  FpMunmap(Pointer(Window), 2 * WindowPages * Page);
end;

end.
