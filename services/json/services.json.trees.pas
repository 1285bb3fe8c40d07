{ Fills fpjson's containers from open arrays. Its own constructors send every string through UTF-16, which is slow
  and cuts it at a NUL, and refuse the literals of a source file with a byte-order mark. }
unit Services.Json.Trees;

{$include anoa.inc}

interface

uses
  fpjson;

const
  { fpjson would cut a longer one. }
  MaxNameBytes = High(ShortString);

{ Names and values by turns. Raises EJSON for anything else. }
procedure AddMembers(Owner: TJSONObject; const Elements: array of const);
procedure AddItems(Owner: TJSONArray; const Elements: array of const);

implementation

function StockValueOf(const Elements: array of const): TJSONData;
var
  Wrapper: TJSONArray;
begin
  Wrapper := CreateJSONArray(Elements);
  Result := Wrapper.Extract(0);
  Wrapper.Free;
end;

function WideValueOf(const Element: TVarRec): TJSONData;
var
  Text: UnicodeString;
begin
  case Element.VType of
    vtWideChar: Text := Element.VWideChar;
    vtPWideChar: Text := Element.VPWideChar;
    vtWideString: Text := WideString(Element.VWideString);
  else
    Text := UnicodeString(Element.VUnicodeString);
  end;
  Result := CreateJSON(Text);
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
    vtWideChar, vtPWideChar, vtWideString, vtUnicodeString: Result := WideValueOf(Elements[Index]);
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

procedure AddMember(Owner: TJSONObject; const Name: TJSONStringType; const Elements: array of const; Index: SizeInt);
begin
  if Length(Name) > MaxNameBytes then
    RejectName(Index, 'is longer than 255 bytes');
  if (Index > 0) and (Owner.IndexOfName(Name) >= 0) then
    RejectName(Index, 'repeats a name');
  Owner.Add(Name, ValueAt(Elements, Index + 1));
end;

procedure AddUnusualMember(Owner: TJSONObject; const Elements: array of const; Index: SizeInt);
const
  Texts = [vtChar, vtString, vtPChar, vtWideChar, vtPWideChar, vtWideString, vtUnicodeString];
var
  Name: TJSONData;
begin
  if not (Elements[Index].VType in Texts) then
    RejectName(Index, 'must be a name');
  Name := ValueAt(Elements, Index);
  try
    AddMember(Owner, Name.AsString, Elements, Index);
  finally
    Name.Free;
  end;
end;

procedure AddMembers(Owner: TJSONObject; const Elements: array of const);
var
  Index: SizeInt;
begin
  if Odd(Length(Elements)) then
    RejectName(High(Elements), 'has no value');
  Index := 0;
  while Index < Length(Elements) do
  begin
    if Elements[Index].VType = vtAnsiString then
      AddMember(Owner, TJSONStringType(Elements[Index].VAnsiString), Elements, Index)
    else
      AddUnusualMember(Owner, Elements, Index);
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
