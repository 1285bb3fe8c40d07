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
  Contnrs, fpjson, Services.Text;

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
{ Adds a name of at most 255 bytes, and returns its slot, to be filled at once; nil if the name is there already.
  Rivals counts the names that share its place in the hash table. }
function AddMember(Owner: TJSONObject; const Name: TSpan; out Rivals: Integer): PSlot;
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

const
  NoItem = -1;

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

{ For a class without interfaces. The fields are left undefined. }
function Instance(Kind: TClass): Pointer; inline;
begin
  Result := GetMem(Kind.InstanceSize);
  PClass(Result)^ := Kind;
end;

{ Each step leaves an object that can be freed, should memory run out. }
procedure PrepareObject(Owner: TJSONObject; Capacity: Integer);
const
  UsualNameBytes = 16;
var
  Members: TOpenedMembers;
  Table: TOpenedTable;
  Chains, Index: Integer;
begin
  Pointer(Members) := Instance(TFPHashObjectList);
  Members.OwnsValues := True;
  Members.Table := nil;
  Pointer(TOpenedObject(Pointer(Owner)).Members) := Members;
  Pointer(Table) := Instance(TFPHashList);
  FillChar(Table.Items, TFPHashList.InstanceSize - SizeOf(TClass), 0);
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

{ It must agree with the private hash of Contnrs. }
function HashOf(const Name: TSpan): LongWord; inline;
var
  Index: SizeInt;
begin
  Result := 0;
  for Index := 0 to Name.Count - 1 do
    Result := LongWord(QWord(Result) * 31) xor Ord(Name.Start[Index]);
end;

function AddMember(Owner: TJSONObject; const Name: TSpan; out Rivals: Integer): PSlot;
var
  Table: TOpenedTable;
  Hash: LongWord;
  Chain: PInteger;
  Item: PHashItem;
  Index, Needed: SizeInt;
begin
  Pointer(Table) := MembersOf(Owner).List;
  if Table.Count = Table.Capacity then
    MembersOf(Owner).Expand;
  Needed := Table.NameBytes + 1 + Name.Count;
  if Needed > Table.NameCapacity then
  begin
    ReallocMem(Table.Names, 2 * Needed);
    Table.NameCapacity := 2 * Needed;
  end;
  Hash := HashOf(Name);
  Chain := @Table.Chains^[Hash mod LongWord(Table.ChainCount)];
  Rivals := 0;
  Index := Chain^;
  while Index <> NoItem do
  begin
    Item := @Table.Items^[Index];
    if (Item^.HashValue = Hash) and (Ord(Table.Names[Item^.StrIndex]) = Name.Count) and
      (CompareByte(Table.Names[Item^.StrIndex + 1], Name.Start^, Name.Count) = 0) then
      Exit(nil);
    Inc(Rivals);
    Index := Item^.NextIndex;
  end;
  Table.Names[Table.NameBytes] := Chr(Name.Count);
  Move(Name.Start^, Table.Names[Table.NameBytes + 1], Name.Count);
  Item := @Table.Items^[Table.Count];
  Item^.HashValue := Hash;
  Item^.StrIndex := Table.NameBytes;
  Item^.NextIndex := Chain^;
  Item^.Data := nil;
  Chain^ := Table.Count;
  Inc(Table.Count);
  Table.NameBytes := Needed;
  Result := @Item^.Data;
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
