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
  Math, SysUtils, jsonscanner, Services.Json.Nodes, Services.Json.Numbers, Services.Text;

type
  { A container joins the tree before it is filled, so freeing the root frees all after an error. }
  TTreeReader = class(TJSONScanner)
  strict private
    procedure Advance; inline;
    procedure Pass(Token: TJSONToken);
    function Decoded: TJSONData;
    function DecodedName: ShortString;
    function NewValue: TJSONData;
    procedure ReadMember(Owner: TJSONObject);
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

function TTreeReader.DecodedName: ShortString;
var
  Name: TJSONStringType;
begin
  Name := DecodeHidden(TJSONStringType(Pointer(CurTokenString)));
  if Length(Name) > High(Result) then
    Reject('a name is longer than 255 bytes');
  Result := Name;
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

procedure TTreeReader.ReadMember(Owner: TJSONObject);
const
  LongestChain = 100;
var
  Name: ShortString;
  Slot: PSlot;
  Rivals: Integer;
begin
  Name := DecodedName;
  Pass(tkString);
  Pass(tkColon);
  Slot := AddMember(Owner, MakeSpan(@Name[1], Length(Name)), Rivals);
  if Slot = nil then
    RejectRepeated(Name);
  { The table's hash has no secret, so a client could put all names in one chain and make reading quadratic. }
  if Rivals >= LongestChain then
    Reject('too many names in an object share a hash');
  Slot^ := NewValue;
  Fill(Slot^);
end;

{ Reads from the value's first token to the token after it. }
procedure TTreeReader.Fill(Value: TJSONData);
var
  Closing: TJSONToken;
  Item: TJSONData;
begin
  case CurToken of
    tkCurlyBraceOpen: Closing := tkCurlyBraceClose;
    tkSquaredBraceOpen: Closing := tkSquaredBraceClose;
  else
    Closing := tkEOF;
  end;
  Advance;
  if Closing = tkEOF then
    Exit;
  if CurToken <> Closing then
    repeat
      if Closing = tkCurlyBraceClose then
        ReadMember(TJSONObject(Value))
      else
      begin
        Item := NewValue;
        TJSONArray(Value).Add(Item);
        Fill(Item);
      end;
      if CurToken = Closing then
        Break;
      Pass(tkComma);
    until False;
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
