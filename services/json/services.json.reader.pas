{ Reads strict JSON (RFC 8259) with fpjson's parser, mended so that nothing is lost and no text can make it run long. }
unit Services.Json.Reader;

{$include anoa.inc}

interface

uses
  fpjson, Services.Json.Escapes;

type
  EJsonTooLarge = class(EBadJson);

{ Raises EBadJson, or EJsonTooLarge if the tree would take more than about MaxMemory bytes. }
function ReadJson(const Text: RawByteString; MaxDepth: Integer; MaxMemory: SizeInt): TJSONData;

implementation

uses
  Classes, Contnrs, Math, SysUtils, jsonreader, jsonscanner, Services.Json.Numbers, Services.Json.Trees;

type
  TTreeBuilder = class(TBaseJSONReader)
  strict private
    FRoot: TJSONData;
    FOpen: array of TJSONData;
    FDepth: SizeInt;
    FName: TJSONStringType;
    procedure AddMember(Owner: TJSONObject; Value: TJSONData);
    procedure Add(Value: TJSONData);
    procedure Enter(Container: TJSONData);
  protected
    procedure KeyValue(const Key: TJSONStringType); override;
    procedure StringValue(const Value: TJSONStringType); override;
    procedure NullValue; override;
    procedure BooleanValue(const Value: Boolean); override;
    procedure NumberValue(const Value: TJSONStringType); override;
    procedure FloatValue(const Value: Double); override;
    procedure IntegerValue(const Value: Integer); override;
    procedure Int64Value(const Value: Int64); override;
    procedure QWordValue(const Value: QWord); override;
    procedure StartArray; override;
    procedure StartObject; override;
    procedure EndArray; override;
    procedure EndObject; override;
  public
    destructor Destroy; override;
    function Build(Depth: SizeInt): TJSONData;
  end;

{ The table's hash has no secret, so a client could put all names in one chain and make reading quadratic. }
procedure CheckChain(Owner: TJSONObject; Index: Integer);
const
  LongestChain = 100;
var
  Steps: Integer;
begin
  for Steps := 1 to LongestChain do
  begin
    Index := MembersOf(Owner).GetNextCollision(Index);
    if Index < 0 then
      Exit;
  end;
  raise EBadJson.Create('too many names in an object share a hash');
end;

procedure TTreeBuilder.AddMember(Owner: TJSONObject; Value: TJSONData);
begin
  if Owner.IndexOfName(FName) >= 0 then
  begin
    Value.Free;
    raise EBadJson.Create('the name "' + FName + '" comes twice in an object');
  end;
  CheckChain(Owner, Owner.Add(FName, Value));
end;

procedure TTreeBuilder.Add(Value: TJSONData);
begin
  if FDepth = 0 then
    FRoot := Value
  else if FOpen[FDepth - 1].JSONType = jtArray then
    TJSONArray(FOpen[FDepth - 1]).Add(Value)
  else
    AddMember(TJSONObject(FOpen[FDepth - 1]), Value);
end;

procedure TTreeBuilder.Enter(Container: TJSONData);
begin
  Add(Container);
  FOpen[FDepth] := Container;
  Inc(FDepth);
end;

procedure TTreeBuilder.KeyValue(const Key: TJSONStringType);
begin
  FName := DecodeHidden(Key);
  { fpjson would cut it short. }
  if Length(FName) > High(ShortString) then
    raise EBadJson.Create('a name is longer than 255 bytes');
end;

procedure TTreeBuilder.StringValue(const Value: TJSONStringType);
begin
  Add(CreateJSON(DecodeHidden(Value)));
end;

procedure TTreeBuilder.NullValue;
begin
  Add(CreateJSON);
end;

procedure TTreeBuilder.BooleanValue(const Value: Boolean);
begin
  Add(CreateJSON(Value));
end;

{ The parser announces each number as text before it converts it. Only then is its spelling known, and its own
  conversion lets some integers beyond 64 bits wrap round; so numbers are made here, and the typed events are idle. }
procedure TTreeBuilder.NumberValue(const Value: TJSONStringType);
var
  Whole: Int64;
  Large: QWord;
  Wide: Extended;
  Fault: Integer;
begin
  if TryStrToInt64(Value, Whole) and (IntToStr(Whole) = Value) then
  begin
    if InRange(Whole, Low(Integer), High(Integer)) then
      Add(CreateJSON(Integer(Whole)))
    else
      Add(CreateJSON(Whole));
  end
  else if TryStrToQWord(Value, Large) and (IntToStr(Large) = Value) then
    Add(CreateJSON(Large))
  else
  begin
    Val(Value, Wide, Fault);
    if (Fault <> 0) or IsInfinite(Wide) or (Abs(Wide) > LargestDouble) then
      raise EBadJson.Create('a number is too large, or longer than 255 characters');
    Add(TFaithfulFloat.Create(Wide).SpelledAs(Value));
  end;
end;

procedure TTreeBuilder.FloatValue(const Value: Double);
begin
end;

procedure TTreeBuilder.IntegerValue(const Value: Integer);
begin
end;

procedure TTreeBuilder.Int64Value(const Value: Int64);
begin
end;

procedure TTreeBuilder.QWordValue(const Value: QWord);
begin
end;

procedure TTreeBuilder.StartArray;
begin
  Enter(CreateJSONArray([]));
end;

procedure TTreeBuilder.StartObject;
begin
  Enter(CreateJSONObject([]));
end;

procedure TTreeBuilder.EndArray;
begin
  Dec(FDepth);
end;

procedure TTreeBuilder.EndObject;
begin
  Dec(FDepth);
end;

function TTreeBuilder.Build(Depth: SizeInt): TJSONData;
begin
  SetLength(FOpen, Depth);
  try
    DoExecute;
  except
    { Its own message may quote megabytes, with escapes still hidden. }
    on EParserError do
      raise EBadJson.Create('a syntax error near byte ' + IntToStr(Scanner.CurColumn));
  end;
  Result := FRoot;
  FRoot := nil;
end;

destructor TTreeBuilder.Destroy;
begin
  FRoot.Free;
  inherited Destroy;
end;

function ReadJson(const Text: RawByteString; MaxDepth: Integer; MaxMemory: SizeInt): TJSONData;
const
  ValueBytes = 96;
  ArrayBytes = 96;
  ObjectBytes = 512;
var
  Hidden: RawByteString;
  Measures: TJsonMeasures;
  Builder: TTreeBuilder;
begin
  Hidden := HideEscapes(Text, Measures);
  if Measures.Depth > MaxDepth then
    raise EBadJson.Create('it is nested deeper than ' + IntToStr(MaxDepth) + ' levels');
  if 2 * Length(Text) + Measures.Values * ValueBytes + Measures.Arrays * ArrayBytes +
    Measures.Objects * ObjectBytes > MaxMemory then
    raise EJsonTooLarge.Create('it has too many values for the memory that is free');
  Builder := TTreeBuilder.Create(Hidden, [joStrict]);
  try
    Result := Builder.Build(Measures.Depth);
  finally
    Builder.Free;
  end;
end;

end.
