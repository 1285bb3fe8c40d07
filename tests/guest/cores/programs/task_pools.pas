{ A pool keeps to its limit, and each object to its core. }
program TaskPools;

uses
  Anoa.Cores, GuestChecks;

const
  Users = 10;

type
  TTool = class
    Core: Integer;
    InUse: Boolean;
  end;

var
  Tools: specialize TPool<TTool>;
  Made, Arrived: specialize TPerCore<Integer>;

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
  Inc(Arrived.Local^);
  Tool := Tools.Borrow;
  Check(not Tool.InUse and (Tool.Core = CurrentCore), 'a tool has one user, on its own core');
  Tool.InUse := True;
  repeat
    Yield;
  until Arrived.Local^ = Users;
  Tool.InUse := False;
  if Breaks <> nil then
    Tools.Discard(Tool)
  else
    Tools.Return(Tool);
end;

procedure UseToolsHere;
var
  Tasks: array[1..Users] of TTask;
  Index: Integer;
begin
  for Index := 1 to Users do
    Tasks[Index] := Spawn(CurrentCore, @UseTool, Pointer(PtrUInt(Index = 1)));
  for Index := 1 to Users do
    Tasks[Index].Join;
  CheckEqual(Made.Local^, 4, 'the limit, and one more for the broken tool');
end;

procedure PoolsKeepTheirLimit;
var
  Core: Integer;
begin
  Tools := specialize TPool<TTool>.Create(@MakeTool, 3);
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @UseToolsHere);
  Tools.Free;
end;

begin
  RunWithoutLeaks([@PoolsKeepTheirLimit]);
end.
