{ Builds and opens fpjson's containers directly. Its constructors that take elements send every string through UTF-16,
  which is slow and cuts it at a NUL. }
unit Services.Json.Trees;

{$include anoa.inc}

interface

uses
  Contnrs, fpjson;

type
  { Has TJSONObject's layout, to reach its private table. }
  TOpenedObject = class abstract(TJSONData)
    Members: TFPHashObjectList;
  end;

function MembersOf(Owner: TJSONObject): TFPHashObjectList; inline;
{ Names and values by turns. Raises EJSON for anything else. }
procedure AddMembers(Owner: TJSONObject; const Elements: array of const);
procedure AddItems(Owner: TJSONArray; const Elements: array of const);

implementation

function MembersOf(Owner: TJSONObject): TFPHashObjectList;
begin
  Result := TOpenedObject(Pointer(Owner)).Members;
end;

function StockValueOf(const Elements: array of const): TJSONData;
var
  Wrapper: TJSONArray;
begin
  Wrapper := CreateJSONArray(Elements);
  Result := Wrapper.Extract(0);
  Wrapper.Free;
end;

function ValueAt(const Elements: array of const; Index: SizeInt): TJSONData;
begin
  case Elements[Index].VType of
    vtInteger: Result := CreateJSON(Elements[Index].VInteger);
    vtInt64: Result := CreateJSON(Elements[Index].VInt64^);
    vtQWord: Result := CreateJSON(Elements[Index].VQWord^);
    vtBoolean: Result := CreateJSON(Elements[Index].VBoolean);
    vtExtended: Result := CreateJSON(TJSONFloat(Elements[Index].VExtended^));
    vtAnsiString: Result := CreateJSON(TJSONStringType(Elements[Index].VAnsiString));
  else
    if (Elements[Index].VType = vtObject) and (Elements[Index].VObject is TJSONData) then
      Result := TJSONData(Elements[Index].VObject)
    else
      Result := StockValueOf(Elements[Index..Index]);
  end;
end;

procedure RejectName(Index: SizeInt; const Fault: string);
begin
  raise EJSON.CreateFmt('TJSONObject.Create: element %d %s', [Index + 1, Fault]);
end;

function UnusualNameAt(const Elements: array of const; Index: SizeInt): ShortString;
var
  Name: TJSONData;
begin
  if not (Elements[Index].VType in [vtAnsiString, vtChar, vtString, vtPChar, vtUnicodeString, vtWideString]) then
    RejectName(Index, 'must be a name');
  Name := ValueAt(Elements, Index);
  try
    if Length(Name.AsString) > High(Result) then
      RejectName(Index, 'is longer than 255 bytes');
    Result := Name.AsString;
  finally
    Name.Free;
  end;
end;

procedure AddMembers(Owner: TJSONObject; const Elements: array of const);
var
  Index: SizeInt;
  Name: ShortString;
begin
  if Odd(Length(Elements)) then
    RejectName(High(Elements), 'has no value');
  Index := 0;
  while Index < Length(Elements) do
  begin
    if (Elements[Index].VType = vtAnsiString) and (Length(string(Elements[Index].VAnsiString)) <= High(Name)) then
      Name := string(Elements[Index].VAnsiString)
    else
      Name := UnusualNameAt(Elements, Index);
    if (Index > 0) and (MembersOf(Owner).FindIndexOf(Name) >= 0) then
      RejectName(Index, 'repeats a name');
    MembersOf(Owner).Add(Name, ValueAt(Elements, Index + 1));
    Inc(Index, 2);
  end;
end;

procedure AddItems(Owner: TJSONArray; const Elements: array of const);
var
  Index: SizeInt;
begin
  for Index := 0 to High(Elements) do
    Owner.Add(ValueAt(Elements, Index));
end;

end.
