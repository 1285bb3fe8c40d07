{ Reads each line's bytes as JSON and writes that again, or prints ! and why not. With the argument `floats`, each
  line is a Double's bytes instead. On the way it frees a tree that borrows from the value. It fails if anything
  leaks. }
program Json_Echo;

{$include anoa.inc}

uses
  fpjson, HexLines, Services.Json.Measures, Services.Json.Numbers, Services.Json.Reader, Services.Json.Sharing,
  Services.Json.Writer, Services.Text;

{ fpjson must find each name, whatever its bytes. }
procedure CheckNames(Data: TJSONData);
var
  Index: Integer;
begin
  for Index := 0 to Data.Count - 1 do
  begin
    if Data is TJSONObject then
      Assert(TJSONObject(Data).IndexOfName(TJSONObject(Data).Names[Index]) = Index, 'a name is lost');
    CheckNames(Data.Items[Index]);
  end;
end;

{ A tree that holds Source, and each of its values twice more: in an array and in an object. }
function Borrowing(Source: TJSONData): TJSONData;
var
  Items: TJSONArray;
  Members: TJSONObject;
  Index: Integer;
begin
  Items := TJSONArray.Create;
  Members := TJSONObject.Create;
  for Index := 0 to Source.Count - 1 do
  begin
    Items.Add(Source.Items[Index]);
    Members.Add(HexStr(Index, 8), Source.Items[Index]);
  end;
  Result := TJSONArray.Create([Source, 'its own', Items, Members]);
end;

procedure Echo(const Bytes: string);
var
  Data, Copied: TJSONData;
  Buffer: TTextBuffer;
begin
  try
    if ParamStr(1) = 'floats' then
      Data := TJSONFloatNumber.Create(PDouble(Bytes)^)
    else
      Data := ReadJson(Bytes, 256, 200000000);
  except
    on Failure: EBadJson do
    begin
      WriteLn(ToHex('!' + Failure.Message));
      Exit;
    end;
  end;
  CheckNames(Data);
  FreeUnshared(Borrowing(Data), Data);
  FreeUnshared(Data, Data);
  Copied := Data.Clone;
  Data.Free;
  Buffer := Default(TTextBuffer);
  WriteJson(Buffer, Copied);
  WriteLn(ToHex(Buffer.Span.Text));
  Buffer.Release;
  Copied.Free;
end;

var
  Bytes: string;
  Before: PtrUInt;
begin
  SetJSONInstanceType(jitNumberFloat, TFaithfulFloat);
  while ReadHexLine(Bytes) do
  begin
    Before := GetFPCHeapStatus.CurrHeapUsed;
    Echo(Bytes);
    Assert(GetFPCHeapStatus.CurrHeapUsed = Before, 'a leak after ' + ToHex(Copy(Bytes, 1, 100)));
  end;
  WriteLn('finished');
end.
