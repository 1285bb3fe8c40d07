{ Anoa.Cores: tasks, calls, per-core state and pools. }
program CoreTasks;

{$modeswitch nestedprocvars}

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

procedure Complain(Argument: Pointer);
begin
  raise EConvertError.CreateFmt('from core %d', [CurrentCore]);
end;

procedure CallsReturnAndRaise;
var
  Seen: string = '';
  Core: Integer;

  procedure Note;
  begin
    Seen := IntToStr(CurrentCore);
  end;

begin
  for Core := 0 to CoreCount - 1 do
  begin
    CallOn(Core, @Note);
    CheckEqual(Seen, IntToStr(Core), 'a nested procedure reaches its locals');
    CallOn(Core, @Yield);
    try
      CallOn(Core, @Complain);
    except
      on E: EConvertError do
        Seen := E.Message;
    end;
    CheckEqual(Seen, 'from core ' + IntToStr(Core), 'the exception comes back');
  end;
  try
    Spawn(CoreCount, @Visit);
  except
    on E: EArgumentOutOfRangeException do
      Seen := E.Message;
  end;
  Check(Seen.StartsWith(Format('there is no core %d', [CoreCount])), 'a wrong core is named');
end;

type
  TTool = class
    Core: Integer;
    InUse: Boolean;
  end;

var
  Tools: specialize TPool<TTool>;
  Made: specialize TPerCore<Integer>;

function MakeTool: TTool;
begin
  Inc(Made.Local^);
  Result := TTool.Create;
  Result.Core := CurrentCore;
end;

procedure UseTool(Breaks: Pointer);
var
  Tool: TTool;
begin
  Tool := Tools.Borrow;
  Check(not Tool.InUse and (Tool.Core = CurrentCore), 'a tool has one user, on its own core');
  Tool.InUse := True;
  Sleep(1);
  Tool.InUse := False;
  if Breaks <> nil then
    Tools.Discard(Tool)
  else
    Tools.Return(Tool);
end;

procedure UseToolsHere;
var
  Tasks: array[0..9] of TTask;
  Index: Integer;
begin
  for Index := 0 to High(Tasks) do
    Tasks[Index] := Spawn(CurrentCore, @UseTool, Pointer(PtrUInt(Index = 0)));
  for Index := 0 to High(Tasks) do
    Tasks[Index].Join;
  CheckEqual(Made.Local^, 4, 'the limit, and one more for the broken tool');
end;

procedure PoolsLend;
var
  Core: Integer;
begin
  Tools := specialize TPool<TTool>.Create(@MakeTool, 3);
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @UseToolsHere);
  Tools.Free;
end;

begin
  RunWithoutLeaks([@TasksRunOnTheirCores, @CallsReturnAndRaise, @PoolsLend]);
end.
