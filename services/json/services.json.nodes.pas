{ Makes, opens and frees fpjson's nodes through their private fields. They stay ordinary fpjson objects, but a small
  one costs about half: its constructors set up an exception frame each, and its tables start empty and grow. }
unit Services.Json.Nodes;

{$include anoa.inc}
{$implicitexceptions off}

{$if FPC_FULLVERSION div 100 <> 302}
  {$error Compare the layouts below with this version's fpjson and Contnrs}
{$endif}

interface

uses
  Contnrs, fpjson;

type
  { Where a container keeps one of its values. }
  PSlot = ^TJSONData;

  { These have the layouts of TJSONObject and TJSONArray. }
  TOpenedObject = class abstract(TJSONData)
    Members: TFPHashObjectList;
  end;

  TOpenedArray = class abstract(TJSONData)
    Values: TFPObjectList;
  end;

function MembersOf(Owner: TJSONObject): TFPHashObjectList; inline;
function NameAt(Owner: TJSONObject; Index: SizeInt): PShortString; inline;
function SlotAt(Container: TJSONData; Index: SizeInt): PSlot;
{ Does the work of TJSONObject's constructor, and makes room for that many members. }
procedure PrepareObject(Owner: TJSONObject; Capacity: Integer);
function NewInteger(Value: Integer): TJSONData;
function NewBoolean(Value: Boolean): TJSONData;
function NewString(const Value: TJSONStringType): TJSONData;
{ As Data.Free. }
procedure FreeTree(Data: TJSONData);

implementation

type
  { These have the layouts of TFPHashList and TFPHashObjectList. }
  TOpenedTable = class
    Items: PHashItemList;
    Count, Capacity: Integer;
    Chains: PHashTable;
    ChainCount: Integer;
    Names: PChar;
    NameBytes, NameCapacity: Integer;
  end;

  TOpenedMembers = class
    OwnsValues: Boolean;
    Table: TOpenedTable;
  end;

function MembersOf(Owner: TJSONObject): TFPHashObjectList;
begin
  Result := TOpenedObject(Pointer(Owner)).Members;
end;

function NameAt(Owner: TJSONObject; Index: SizeInt): PShortString;
begin
  Result := PShortString(MembersOf(Owner).List.Strs + MembersOf(Owner).List.List^[Index].StrIndex);
end;

function SlotAt(Container: TJSONData; Index: SizeInt): PSlot;
begin
  if Container.JSONType = jtObject then
    Result := @MembersOf(TJSONObject(Container)).List.List^[Index].Data
  else
    Result := @TOpenedArray(Pointer(Container)).Values.List.List^[Index];
end;

{ Each step leaves an object that can be freed, should memory run out. }
procedure PrepareObject(Owner: TJSONObject; Capacity: Integer);
const
  UsualNameBytes = 16;
  NoItem = -1;
var
  Members: TOpenedMembers;
  Table: TOpenedTable;
  Chains, Index: Integer;
begin
  Pointer(Members) := TFPHashObjectList.NewInstance;
  Pointer(TOpenedObject(Pointer(Owner)).Members) := Members;
  Members.OwnsValues := True;
  Pointer(Table) := TFPHashList.NewInstance;
  Members.Table := Table;
  Chains := Capacity div MaxItemsPerHash + 1;
  Table.Chains := GetMem(Chains * SizeOf(Integer));
  for Index := 0 to Chains - 1 do
    Table.Chains^[Index] := NoItem;
  Table.ChainCount := Chains;
  if Capacity = 0 then
    Exit;
  Table.Items := GetMem(Capacity * SizeOf(THashItem));
  Table.Capacity := Capacity;
  Table.Names := GetMem(Capacity * UsualNameBytes);
  Table.NameCapacity := Capacity * UsualNameBytes;
end;

function NewInteger(Value: Integer): TJSONData;
begin
  Result := TJSONData(GetJSONInstanceType(jitNumberInteger).NewInstance);
  Result.AsInteger := Value;
end;

function NewBoolean(Value: Boolean): TJSONData;
begin
  Result := TJSONData(GetJSONInstanceType(jitBoolean).NewInstance);
  Result.AsBoolean := Value;
end;

function NewString(const Value: TJSONStringType): TJSONData;
begin
  Result := TJSONData(GetJSONInstanceType(jitString).NewInstance);
  Result.AsString := Value;
end;

procedure FreeMembers(Members: TOpenedMembers);
var
  Table: TOpenedTable;
  Index: SizeInt;
begin
  Table := Members.Table;
  for Index := 0 to Table.Count - 1 do
    FreeTree(TJSONData(Table.Items^[Index].Data));
  FreeMem(Table.Items);
  FreeMem(Table.Chains);
  FreeMem(Table.Names);
  FreeMem(Pointer(Table));
  FreeMem(Pointer(Members));
end;

procedure FreeTree(Data: TJSONData);
var
  Kind: TClass;
begin
  if Data = nil then
    Exit;
  Kind := Data.ClassType;
  if Kind = TJSONObject then
    FreeMembers(TOpenedMembers(Pointer(MembersOf(TJSONObject(Data)))));
  if (Kind = TJSONObject) or (Kind = TJSONIntegerNumber) or (Kind = TJSONBoolean) then
    FreeMem(Pointer(Data))
  else if Kind = TJSONString then
    Data.FreeInstance
  else
    Data.Free;
end;

end.
