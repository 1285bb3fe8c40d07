{ Writes an fpjson tree as compact JSON in one pass, where AsJSON copies each value once for every level above it. }
unit Services.Json.Writer;

{$include anoa.inc}
{ A temporary that is lost when memory runs out costs less than an exception frame for every value. }
{$implicitexceptions off}

interface

uses
  fpjson, Services.Pace, Services.Text;

{ Nil is null. Bytes that are not UTF-8 become U+FFFD, so the result is always valid. }
procedure WriteJson(var Buffer: TTextBuffer; Data: TJSONData; var Pace: TPace);

implementation

uses
  Services.Json.Containers, Services.Json.Numbers, Services.Utf8;

procedure WriteEscape(var Buffer: TTextBuffer; Character: Char);
begin
  case Character of
    '"': Buffer.Add('\"');
    '\': Buffer.Add('\\');
    Lf: Buffer.Add('\n');
    Cr: Buffer.Add('\r');
    #9: Buffer.Add('\t');
    #128..#255: Buffer.Add('\u' + HexStr(ReplacementCharacter, 4));
  else
    Buffer.Add('\u' + HexStr(Ord(Character), 4));
  end;
end;

procedure WriteString(var Buffer: TTextBuffer; Rest: TSpan; var Pace: TPace);
const
  MostAtOnce = 4096;
var
  Plain, Step: SizeInt;
begin
  Buffer.AddChar('"');
  repeat
    Plain := 0;
    Step := 1;
    while (Plain < Rest.Count) and (Step > 0) and (Plain < MostAtOnce) do
    begin
      case Rest.Start[Plain] of
        #0..#31, '"', '\': Step := 0;
        #128..#255: Step := SequenceLength(MakeSpan(Rest.Start + Plain, Rest.Count - Plain));
      else
        Step := 1;
      end;
      Inc(Plain, Step);
    end;
    Buffer.Add(Rest.Start, Plain);
    Pace.Spend(Plain);
    if Step = 0 then
    begin
      WriteEscape(Buffer, Rest.Start[Plain]);
      Pace.Spend(ObjectSteps div 4);
      Inc(Plain);
    end;
    Rest.Skip(Plain);
  until Rest.Count = 0;
  Buffer.AddChar('"');
end;

procedure WriteObject(var Buffer: TTextBuffer; Owner: TJSONObject; var Pace: TPace);
var
  Index: Integer;
  Name: ShortString;
begin
  Buffer.AddChar('{');
  for Index := 0 to Owner.Count - 1 do
  begin
    if Index > 0 then
      Buffer.AddChar(',');
    Name := MembersOf(Owner).NameOfIndex(Index);
    WriteString(Buffer, MakeSpan(@Name[1], Length(Name)), Pace);
    Buffer.AddChar(':');
    WriteJson(Buffer, Owner.Items[Index], Pace);
  end;
  Buffer.AddChar('}');
end;

procedure WriteArray(var Buffer: TTextBuffer; Items: TJSONData; var Pace: TPace);
var
  Index: Integer;
begin
  Buffer.AddChar('[');
  for Index := 0 to Items.Count - 1 do
  begin
    if Index > 0 then
      Buffer.AddChar(',');
    WriteJson(Buffer, Items.Items[Index], Pace);
  end;
  Buffer.AddChar(']');
end;

{ The pace may raise, and the text may be long. }
{$implicitexceptions on}
procedure WriteText(var Buffer: TTextBuffer; Data: TJSONData; var Pace: TPace);
var
  Text: TJSONStringType;
begin
  Text := Data.AsString;
  WriteString(Buffer, CheckedSpanOf(Text), Pace);
end;
{$implicitexceptions off}

procedure WriteOtherNumber(var Buffer: TTextBuffer; Number: TJSONData; var Pace: TPace);
const
  FormattingSteps = 16 * ObjectSteps;
begin
  if TJSONNumber(Number).NumberType = ntFloat then
    Pace.Spend(FormattingSteps);
  { A float made with its constructor is of fpjson's own class. }
  if Number.ClassType = TJSONFloatNumber then
    Buffer.Add(FloatText(Number.AsFloat))
  else
    Buffer.Add(Number.AsJSON);
end;

procedure WriteJson(var Buffer: TTextBuffer; Data: TJSONData; var Pace: TPace);
const
  Truths: array[Boolean] of RawByteString = ('false', 'true');
begin
  Pace.Spend(ObjectSteps);
  if Data = nil then
    Buffer.Add('null')
  else
    case Data.JSONType of
      jtObject: WriteObject(Buffer, TJSONObject(Data), Pace);
      jtArray: WriteArray(Buffer, Data, Pace);
      jtString: WriteText(Buffer, Data, Pace);
      jtBoolean: Buffer.Add(Truths[Data.AsBoolean]);
      jtNumber:
        if (TJSONNumber(Data).NumberType in [ntInteger, ntInt64]) and (Data.AsInt64 >= 0) then
          Buffer.AddDecimal(Data.AsInt64)
        else
          WriteOtherNumber(Buffer, Data, Pace);
    else
      Buffer.Add('null');
    end;
end;

end.
