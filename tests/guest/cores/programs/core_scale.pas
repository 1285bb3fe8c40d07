{ Large numbers; the argument chooses which. }
program CoreScale;

uses
  Classes, SysUtils, SyncObjs, Anoa.Cores, GuestChecks;

var
  Go: TEvent;
  Alive: LongInt;

procedure Live;
begin
  InterlockedIncrement(Alive);
  Go.WaitFor(INFINITE);
  InterlockedDecrement(Alive);
end;

procedure TenThousandThreads;
const
  Count = 10000;
var
  Index: Integer;
begin
  Go := TEvent.Create(nil, True, False, '');
  for Index := 1 to Count do
    TThread.CreateAnonymousThread(@Live).Start;
  while Alive < Count do
    Sleep(1);
  Go.SetEvent;
  while Alive > 0 do
    Sleep(1);
  Go.Free;
end;

const
  Spawns = 1000000;

var
  Runs: array of LongInt;

function CoreFor(Number: PtrUInt): Integer;
begin
  Result := 1 + Number mod PtrUInt(CoreCount - 1);
end;

procedure Run(Number: Pointer);
begin
  CheckEqual(CurrentCore, CoreFor(PtrUInt(Number)), 'a task runs on its core');
  InterlockedIncrement(Runs[PtrUInt(Number)]);
end;

procedure AMillionSpawns;
var
  Number: Integer;
begin
  SetLength(Runs, Spawns);
  for Number := 0 to Spawns - 1 do
    Spawn(CoreFor(Number), @Run, Pointer(PtrUInt(Number)));
  for Number := 1 to CoreCount - 1 do
    CallOn(Number, @Yield);
  for Number := 0 to Spawns - 1 do
    CheckEqual(Runs[Number], 1, 'each task runs once');
  Runs := nil;
end;

procedure Gigabytes;
const
  GiB = SizeInt(1) shl 30;
var
  Blocks: array[1..2] of PByte;
  Index: Integer;
begin
  for Index := 1 to 2 do
  begin
    Blocks[Index] := GetMem(GiB);
    Blocks[Index][0] := Index;
    Blocks[Index][GiB - 1] := Index;
  end;
  for Index := 1 to 2 do
  begin
    CheckEqual(Blocks[Index][0] + Blocks[Index][GiB - 1], 2 * Index, 'the blocks are apart');
    FreeMem(Blocks[Index]);
  end;
end;

procedure Wait(Unused: Pointer);
begin
  Go.WaitFor(INFINITE);
  InterlockedIncrement(Alive);
end;

procedure SpawnsPastTheMemory;
var
  Accepted: Integer = 0;
begin
  Go := TEvent.Create(nil, True, False, '');
  try
    repeat
      Spawn(CoreCount - 1, @Wait);
      Inc(Accepted);
    until False;
  except
    on EOutOfMemory do
      Go.SetEvent;
  end;
  Check(Accepted > 1000, 'the refusal comes late');
  while Alive < Accepted do
    Sleep(1);
  Go.Free;
end;

begin
  case ParamStr(1) of
    'threads': RunWithoutLeaks([@TenThousandThreads]);
    'spawns': RunWithoutLeaks([@AMillionSpawns]);
    'gigabytes': RunWithoutLeaks([@Gigabytes]);
    'too many': RunWithoutLeaks([@SpawnsPastTheMemory]);
  end;
end.
