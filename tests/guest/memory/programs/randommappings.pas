{ Seeded calls of mmap, munmap, mprotect and madvise on a few pages, between uses of those pages. It prints every
  result, and compiles for Linux too. }
unit RandomMappings;

{$mode objfpc}{$H+}
{$rangechecks off}{$overflowchecks off}

interface

const
  Page = 4096;
  Window = $600000000000;
  WindowPages = 24;

function OneOf(const Values: array of PtrInt): PtrInt;
{ A system call's result, as the kernel gave it. }
function Answer(Value: PtrInt): PtrInt;
function SomeProtection: PtrInt;
{ Gives the byte, or "fault". }
function Use(Place: PByte; Writes: Boolean): string;
procedure MakeRandomCalls;

implementation

uses
  SysUtils, BaseUnix, Syscall;

const
  MAP_FIXED_NOREPLACE = $100000;
  MAP_POPULATE = $8000;

function OneOf(const Values: array of PtrInt): PtrInt;
begin
  Result := Values[Random(Length(Values))];
end;

function Answer(Value: PtrInt): PtrInt;
begin
  Result := Value;
  if Value = -1 then
    Result := -FpGetErrno;
end;

{ Not PROT_EXEC alone, which Linux can read or not, depending on the processor. }
function SomeProtection: PtrInt;
begin
  Result := OneOf([0, 1, 2, 3, 3, 3, 3, 5, 7]);
end;

function Use(Place: PByte; Writes: Boolean): string;
begin
  try
    if Writes then
      Place^ := Random(255) + 1;
    Result := IntToStr(Place^);
  except
    on EAccessViolation do
      Result := 'fault';
  end;
end;

procedure MakeRandomCall(Zeroes: LongInt);
var
  Address, Size, Argument, Flags: PtrInt;
begin
  Address := Window + Random(WindowPages) * Page + Ord(Random(30) = 0);
  Size := Random(7) * Page - OneOf([0, 0, 1, Page - 1]) * Ord(Random(20) > 0);
  if Size < 0 then
    Size := OneOf([0, 1, Low(PtrInt), -Page]);
  Write(Address - Window, ' ', Size, ' ');
  case Random(12) of
    0, 1:
      begin
        Flags := MAP_ANONYMOUS or OneOf([MAP_PRIVATE, MAP_PRIVATE, MAP_PRIVATE or MAP_POPULATE, MAP_SHARED])
          or OneOf([MAP_FIXED, MAP_FIXED, MAP_FIXED_NOREPLACE]);
        WriteLn('mmap ', Flags, ' = ',
          Answer(Do_SysCall(syscall_nr_mmap, Address, Size, SomeProtection, Flags, -1, 0)));
      end;
    2: WriteLn('munmap = ', Answer(Do_SysCall(syscall_nr_munmap, Address, Size div 2)));
    3, 4:
      begin
        Argument := SomeProtection or Ord(Random(30) = 0) shl 8;
        { A range that leaves the window would find different things there. }
        if Size < 0 then
          Size := -Page;
        WriteLn('mprotect ', Argument, ' = ', Answer(Do_SysCall(syscall_nr_mprotect, Address, Size, Argument)));
      end;
    5:
      begin
        Argument := OneOf([0, 3, 4, 4, 4, 77]);
        if Size < 0 then
          Size := -Page;
        WriteLn('madvise ', Argument, ' = ', Answer(Do_SysCall(syscall_nr_madvise, Address, Size, Argument)));
      end;
    6: WriteLn('read() = ', Answer(Do_SysCall(syscall_nr_read, Zeroes, Address, 1)));
    7, 8: WriteLn('store = ', Use(Pointer(Address), True));
  else
    WriteLn('load = ', Use(Pointer(Address), False));
  end;
end;

procedure MakeRandomCalls;
var
  Zeroes: LongInt;
  Index: Integer;
begin
  RandSeed := 11;
  Zeroes := FileOpen('/dev/zero', fmOpenRead);
  for Index := 1 to 3000 do
    MakeRandomCall(Zeroes);
  FpClose(Zeroes);
  FpMunmap(Pointer(Window), 2 * WindowPages * Page);
end;

end.
