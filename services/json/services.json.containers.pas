{ The lists inside fpjson's arrays and objects. fpjson keeps them private, and through its own methods a container can
  be emptied only all at once, or in time that grows with the square of its size. }
unit Services.Json.Containers;

{$include anoa.inc}

interface

uses
  Contnrs, fpjson;

type
  PValuePlace = ^TJSONData;

{ Of fpjson's own two classes, whose destructors do nothing but free the list. }
function IsStockContainer(Node: TJSONData): Boolean; inline;
function MembersOf(Owner: TJSONObject): TFPHashObjectList;

{ The rest take any array or object. From now on it frees none of its values. }
procedure Disown(Container: TJSONData);
{ Where it keeps that value, which need not exist any more. }
function PlaceOf(Container: TJSONData; Index: Integer): PValuePlace;
{ Between two of one class. }
procedure SwapContents(A, B: TJSONData);
{ What the destructor does. It leaves a nil pointer. }
procedure FreeContents(Container: TJSONData);

implementation

uses
  SysUtils;

type
  { Both have their list as their only field. }
  TContainer = class abstract(TJSONData)
    List: TObject;
  end;

function IsStockContainer(Node: TJSONData): Boolean;
begin
  Result := (PClass(Node)^ = TJSONObject) or (PClass(Node)^ = TJSONArray);
end;

function MembersOf(Owner: TJSONObject): TFPHashObjectList;
begin
  Result := TFPHashObjectList(TContainer(Pointer(Owner)).List);
end;

procedure Disown(Container: TJSONData);
begin
  if Container.JSONType = jtObject then
    TFPHashObjectList(TContainer(Container).List).OwnsObjects := False
  else
    TFPObjectList(TContainer(Container).List).OwnsObjects := False;
end;

function PlaceOf(Container: TJSONData; Index: Integer): PValuePlace;
begin
  if Container.JSONType = jtObject then
    Result := @TFPHashObjectList(TContainer(Container).List).List.List^[Index].Data
  else
    Result := @TFPObjectList(TContainer(Container).List).List.List^[Index];
end;

procedure SwapContents(A, B: TJSONData);
var
  List: TObject;
begin
  List := TContainer(A).List;
  TContainer(A).List := TContainer(B).List;
  TContainer(B).List := List;
end;

procedure FreeContents(Container: TJSONData);
begin
  FreeAndNil(TContainer(Container).List);
end;

initialization
  Assert((TJSONObject.InstanceSize = TContainer.InstanceSize) and (TJSONArray.InstanceSize = TContainer.InstanceSize));
end.
