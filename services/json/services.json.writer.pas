{ Writes an fpjson tree as compact JSON in one pass, where AsJSON copies each value once for every level above it. }
unit Services.Json.Writer;

{$include anoa.inc}
{ A temporary that is lost when memory runs out costs less than an exception frame for every value. }
{$implicitexceptions off}

interface

uses
  fpjson, Services.Text;

{ Nil is null. Bytes that are not UTF-8 become U+FFFD, so the result is always valid. }
procedure WriteJson(var Buffer: TTextBuffer; Data: TJSONData);

implementation

uses
  Services.Json.Numbers, Services.Json.Utf8;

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

procedure WriteString(var Buffer: TTextBuffer; Rest: TSpan);
var
  Plain, Step: SizeInt;
begin
  Buffer.AddChar('"');
  repeat
    Plain := 0;
    Step := 1;
    while (Plain < Rest.Count) and (Step > 0) do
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
    if Plain = Rest.Count then
      Break;
    WriteEscape(Buffer, Rest.Start[Plain]);
    Rest.Skip(Plain + 1);
  until False;
  Buffer.AddChar('"');
end;

procedure WriteObject(var Buffer: TTextBuffer; Owner: TJSONObject);
var
  Index: Integer;
  Name: TJSONStringType;
begin
  Buffer.AddChar('{');
  for Index := 0 to Owner.Count - 1 do
  begin
    if Index > 0 then
      Buffer.AddChar(',');
    Name := Owner.Names[Index];
    WriteString(Buffer, SpanOf(Name));
    Buffer.AddChar(':');
    WriteJson(Buffer, Owner.Items[Index]);
  end;
  Buffer.AddChar('}');
end;

procedure WriteArray(var Buffer: TTextBuffer; Items: TJSONData);
var
  Index: Integer;
begin
  Buffer.AddChar('[');
  for Index := 0 to Items.Count - 1 do
  begin
    if Index > 0 then
      Buffer.AddChar(',');
    WriteJson(Buffer, Items.Items[Index]);
  end;
  Buffer.AddChar(']');
end;

procedure WriteText(var Buffer: TTextBuffer; Data: TJSONData);
var
  Text: TJSONStringType;
begin
  Text := Data.AsString;
  WriteString(Buffer, CheckedSpanOf(Text));
end;

procedure WriteOtherNumber(var Buffer: TTextBuffer; Number: TJSONData);
begin
  { A float made with its constructor is of fpjson's own class. }
  if Number.ClassType = TJSONFloatNumber then
    Buffer.Add(FloatText(Number.AsFloat))
  else
    Buffer.Add(Number.AsJSON);
end;

procedure WriteJson(var Buffer: TTextBuffer; Data: TJSONData);
const
  Truths: array[Boolean] of RawByteString = ('false', 'true');
begin
  if Data = nil then
    Buffer.Add('null')
  else
    case Data.JSONType of
      jtObject: WriteObject(Buffer, TJSONObject(Data));
      jtArray: WriteArray(Buffer, Data);
      jtString: WriteText(Buffer, Data);
      jtBoolean: Buffer.Add(Truths[Data.AsBoolean]);
      jtNumber:
        if (TJSONNumber(Data).NumberType in [ntInteger, ntInt64]) and (Data.AsInt64 >= 0) then
          Buffer.AddDecimal(Data.AsInt64)
        else
          WriteOtherNumber(Buffer, Data);
    else
      Buffer.Add('null');
    end;
end;

end.
