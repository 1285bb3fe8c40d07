{ A touch that finds no memory waits for some. If none comes it raises, and a system call fails. }
program MemoryExhaustion;

uses
  SysUtils, BaseUnix, Anoa.Cores, Kernel.Base.Sizes, GuestChecks, Mapped;

var
  Room: PByte;
  Touched: SizeInt;
  Touching: Boolean;

function Touch: Boolean;
begin
  try
    Touching := True;
    Room[Touched * Page] := 1;
    Inc(Touched);
    Result := True;
  except
    on EOutOfMemory do
      Result := False;
  end;
  Touching := False;
end;

{ It shares the core, so it sees Touching only while the fault waits. }
procedure FreeWhenAwaited(Ballast: Pointer);
begin
  while not Touching do
    Yield;
  FpMunmap(Ballast, MiB);
end;

procedure Exhaust;
var
  Ballast: PByte;
  Zeroes: LongInt;
  Helper: TTask;
begin
  Room := Map(GiB);
  Ballast := Map(MiB);
  FillChar(Ballast^, MiB, 1);
  Zeroes := FileOpen('/dev/zero', fmOpenRead);
  Helper := Spawn(CurrentCore, @FreeWhenAwaited, Ballast);
  Yield;
  while Touch do
    ;
  Check(not CanWrite(Ballast), 'another thread ran while a fault waited');
  Helper.Join;
  Check(Touched * Page > 8 * MiB, 'nearly all memory can be mapped');
  Check((FileRead(Zeroes, Room[GiB div 2], 8 * MiB) = -1) and (FpGetErrno = ESysEFAULT), 'a call fails');
  FpClose(Zeroes);
  FpMunmap(Room, GiB);
end;

begin
  RunWithoutLeaks([@Exhaust]);
end.
