{ A thread gets the stack that it asks for, up to the limit. }
program ThreadStacks;

uses
  cthreads, GuestChecks;

function Deep(Levels: Pointer): PtrInt;
var
  Room: array[1..100000] of Byte;
begin
  Room[1] := 1;
  Result := Room[1];
  if Levels <> nil then
    Inc(Result, Deep(Levels - 1));
end;

procedure StacksHaveTheirSize;
var
  Id: TThreadID = 0;
begin
  CheckEqual(WaitForThreadTerminate(BeginThread(@Deep, Pointer(35)), 0), 36, 'the default stack of 4 MiB');
  CheckEqual(WaitForThreadTerminate(BeginThread(@Deep, Pointer(200), Id, 24 shl 20), 0), 201, 'a larger one');
  CheckEqual(BeginThread(@Deep, nil, Id, 1 shl 30), 0, 'one past the limit is refused');
end;

begin
  RunWithoutLeaks([@StacksHaveTheirSize]);
end.
