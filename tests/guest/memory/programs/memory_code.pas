{ Generated code runs if, and only if, its page is executable: in a mapping, on the heap, or in a global.
  The heap too is bound by a protection. }
program MemoryCode;

uses
  SysUtils, BaseUnix, GuestChecks, Mapped;

type
  TAnswer = function: LongInt;

const
  Return42: array[1..6] of Byte = ($B8, 42, 0, 0, 0, $C3);

var
  Global: array[1..2 * Page] of Byte;

function Run(Code: Pointer): LongInt;
begin
  try
    Result := TAnswer(Code)();
  except
    on EAccessViolation do
      Result := -1;
  end;
end;

procedure RunIn(Room: PByte);
begin
  Move(Return42, Room^, SizeOf(Return42));
  CheckEqual(Run(Room), -1, 'data does not run');
  CheckEqual(Protect(Room, Page, PROT_READ or PROT_EXEC), 0, 'it becomes code');
  CheckEqual(Run(Room), 42, 'code runs');
  Check(not CanWrite(Room), 'and cannot be written');
  CheckEqual(Protect(Room, Page, ReadWrite), 0, 'it becomes data again');
  Check(CanWrite(Room) and (Run(Room) = -1), 'as before');
end;

procedure FreeReadOnlyBlock;
var
  Block: PByte;
begin
  Block := GetMem(100 * Page);
  Protect(Pointer(PtrUInt(Block) div Page * Page), Page, PROT_READ);
  try
    FreeMem(Block);
    Check(False, 'freeing a protected block raises');
  except
    on EAccessViolation do
      ;
  end;
end;

begin
  FreeReadOnlyBlock;
  RunIn(Map(Page));
  RunIn(Align(GetMem(2 * Page), Page));
  RunIn(Align(@Global, Page));
  WriteLn('finished');
end.
