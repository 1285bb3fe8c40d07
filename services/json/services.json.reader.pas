{ Builds an fpjson tree from the tokens of fpjson's scanner, for strict JSON (RFC 8259). The stock TJSONParser would
  convert each number up to three times, forget its spelling, and let some integers beyond 64 bits wrap round. }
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
  Contnrs, Math, SysUtils, jsonscanner, Services.Json.Numbers, Services.Json.Trees, Services.Text;

type
  { A container joins the tree before it is filled, so freeing the root frees all after an error. }
  TTreeReader = class(TJSONScanner)
  strict private
    { A value that is made, but has not joined the tree yet. }
    FLoose: TJSONData;
    procedure Advance; inline;
    procedure Pass(Token: TJSONToken);
    function Decoded: TJSONData;
    function NewValue: TJSONData;
    function ReadMember(Owner: TJSONObject; var Twin: TFPHashList): TJSONData;
    function Continues(Closing: TJSONToken): Boolean;
    procedure FillObject(Owner: TJSONObject);
    procedure FillArray(Owner: TJSONArray);
    procedure Fill(Value: TJSONData);
  public
    function Read: TJSONData;
  end;

procedure Reject(const Fault: string);
begin
  raise EBadJson.Create(Fault);
end;

function LongNumberOf(const Text: string): TJSONData;
var
  Whole: Int64;
  Large: QWord;
  Wide: Extended;
  Fault: Integer;
begin
  if not SpanOf(Text).Has('.') then
    if TryStrToInt64(Text, Whole) and (IntToStr(Whole) = Text) then
      Exit(CreateJSON(Whole))
    else if TryStrToQWord(Text, Large) and (IntToStr(Large) = Text) then
      Exit(CreateJSON(Large));
  Val(Text, Wide, Fault);
  if (Fault <> 0) or IsInfinite(Wide) or (Abs(Wide) > LargestDouble) then
    Reject('a number is too large, or longer than 255 characters');
  Result := TFaithfulFloat.Create(Wide).SpelledAs(TJSONStringType(Pointer(Text)));
end;

function NumberOf(const Text: string): TJSONData;
var
  Figures: TSpan;
  Value: Int64;
  Negative: Boolean;
begin
  Figures := SpanOf(Text);
  Negative := Text[1] = '-';
  Figures.Skip(Ord(Negative));
  { Only a float can tell -0 from 0. }
  if not Figures.ToDecimal(Value) or (Value > High(Integer)) or (Negative and (Value = 0)) then
    Result := LongNumberOf(Text)
  else if Negative then
    Result := NewInteger(-Value)
  else
    Result := NewInteger(Value);
end;

procedure TTreeReader.Advance;
begin
  repeat
  until FetchToken <> tkWhitespace;
end;

procedure TTreeReader.Pass(Token: TJSONToken);
begin
  if CurToken <> Token then
    Error('');
  Advance;
end;

function TTreeReader.Decoded: TJSONData;
begin
  Result := NewString(DecodeHidden(TJSONStringType(Pointer(CurTokenString))));
end;

{ The value that the token stands for, or the empty container that it opens. }
function TTreeReader.NewValue: TJSONData;
begin
  Result := nil;
  case CurToken of
    tkString: Result := Decoded;
    tkNumber: Result := NumberOf(CurTokenString);
    tkTrue, tkFalse: Result := NewBoolean(CurToken = tkTrue);
    tkNull: Result := CreateJSON;
    tkCurlyBraceOpen: Result := TJSONObject.Create;
    tkSquaredBraceOpen: Result := TJSONArray.Create;
  else
    Error('');
  end;
end;

procedure RejectRepeated(const Name: ShortString);
begin
  Reject('the name "' + Name + '" comes twice in an object');
end;

{ The hash of an object's table has no secret, so a client could put all names in one chain and make reading
  quadratic. The object hides its table, so a wide one gets a twin of that, in which the chains can be measured. }
procedure CheckChain(Owner: TJSONObject; const Name: ShortString; var Twin: TFPHashList);
const
  LongestChain = 100;
var
  Index, Chain: Integer;
begin
  if Owner.Count < LongestChain then
    Exit;
  if Twin = nil then
  begin
    Twin := TFPHashList.Create;
    for Index := 0 to Owner.Count - 1 do
      Twin.Add(Owner.Names[Index], Owner);
  end;
  Index := Twin.Add(Name, Owner);
  for Chain := 1 to LongestChain do
  begin
    Index := Twin.GetNextCollision(Index);
    if Index < 0 then
      Exit;
  end;
  Reject('too many names in an object share a hash');
end;

{ Reads up to the first token of the member's value, and returns that value. }
function TTreeReader.ReadMember(Owner: TJSONObject; var Twin: TFPHashList): TJSONData;
var
  Name: TJSONStringType;
begin
  Name := DecodeHidden(TJSONStringType(Pointer(CurTokenString)));
  if Length(Name) > MaxNameBytes then
    Reject('a name is longer than 255 bytes');
  Pass(tkString);
  Pass(tkColon);
  if Owner.IndexOfName(Name) >= 0 then
    RejectRepeated(Name);
  CheckChain(Owner, Name, Twin);
  Result := NewValue;
  FLoose := Result;
  Owner.Add(Name, Result);
  FLoose := nil;
end;

{ After a value in a container: passes the comma, if another value follows. }
function TTreeReader.Continues(Closing: TJSONToken): Boolean;
begin
  Result := CurToken <> Closing;
  if Result then
    Pass(tkComma);
end;

procedure TTreeReader.FillObject(Owner: TJSONObject);
var
  Twin: TFPHashList;
begin
  Twin := nil;
  try
    Advance;
    if CurToken <> tkCurlyBraceClose then
      repeat
        Fill(ReadMember(Owner, Twin));
      until not Continues(tkCurlyBraceClose);
  finally
    Twin.Free;
  end;
end;

procedure TTreeReader.FillArray(Owner: TJSONArray);
var
  Item: TJSONData;
begin
  Advance;
  if CurToken <> tkSquaredBraceClose then
    repeat
      Item := NewValue;
      FLoose := Item;
      Owner.Add(Item);
      FLoose := nil;
      Fill(Item);
    until not Continues(tkSquaredBraceClose);
end;

{ Reads from the value's first token to the token after it. }
procedure TTreeReader.Fill(Value: TJSONData);
begin
  case CurToken of
    tkCurlyBraceOpen: FillObject(TJSONObject(Value));
    tkSquaredBraceOpen: FillArray(TJSONArray(Value));
  end;
  Advance;
end;

function TTreeReader.Read: TJSONData;
begin
  Result := nil;
  try
    Advance;
    Result := NewValue;
    Fill(Result);
    if CurToken <> tkEOF then
      Error('');
  except
    FLoose.Free;
    Result.Free;
    if ExceptObject is EScannerError then
      Reject('a syntax error near byte ' + IntToStr(CurColumn));
    raise;
  end;
end;

function ReadJson(const Text: RawByteString; MaxDepth: Integer; MaxMemory: SizeInt): TJSONData;
var
  Hidden: RawByteString;
  Measures: TJsonMeasures;
  Reader: TTreeReader;
begin
  Hidden := HideEscapes(Text, Measures);
  if Measures.Depth > MaxDepth then
    Reject('it is nested deeper than ' + IntToStr(MaxDepth) + ' levels');
  if Measures.TreeBytes > MaxMemory then
    raise EJsonTooLarge.Create('it has too many values for the memory that is free');
  Reader := TTreeReader.Create(Hidden, [joStrict]);
  try
    Result := Reader.Read;
  finally
    Reader.Free;
  end;
end;

end.
