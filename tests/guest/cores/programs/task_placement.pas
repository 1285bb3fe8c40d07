{ Tasks run once, on their cores. The argument is the count of cores. }
program TaskPlacement;

uses
  SysUtils, Anoa.Cores, GuestChecks;

var
  Visits: specialize TPerCore<Int64>;

threadvar
  Scratch: Integer;

procedure Visit(Argument: Pointer);
begin
  CheckEqual(CurrentCore, PtrUInt(Argument), 'a task runs on its core');
  CheckEqual(Scratch, 0, 'a task starts with fresh thread variables');
  Scratch := 1;
  Yield;
  Inc(Visits.Local^);
end;

procedure TasksRunOnTheirCores;
var
  Tasks: array of TTask = nil;
  Core: Integer;
begin
  CheckEqual(CoreCount, StrToInt(ParamStr(1)), 'all cores have started');
  CheckEqual(GetCPUCount, CoreCount, 'the stock count of processors');
  SetLength(Tasks, CoreCount);
  for Core := 0 to CoreCount - 1 do
  begin
    Spawn(Core, @Visit, Pointer(PtrUInt(Core)));
    Tasks[Core] := Spawn(Core, @Visit, Pointer(PtrUInt(Core)));
  end;
  for Core := 0 to CoreCount - 1 do
  begin
    Tasks[Core].Join;
    Tasks[Core].Join;
    CheckEqual(Visits.OnCore(Core)^, 2, 'tasks run once, in order, joined or not');
  end;
end;

begin
  RunWithoutLeaks([@TasksRunOnTheirCores]);
end.
