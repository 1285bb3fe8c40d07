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

procedure WriteString(var Buffer: TTextBuffer; const Text: RawByteString);
var
  Rest: TSpan;
  Plain, Step: SizeInt;
begin
  Buffer.AddChar('"');
  Rest := SpanOf(Text);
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

procedure WriteMembers(var Buffer: TTextBuffer; Container: TJSONData; Opening, Closing: Char);
var
  Index: Integer;
begin
  Buffer.AddChar(Opening);
  for Index := 0 to Container.Count - 1 do
  begin
    if Index > 0 then
      Buffer.AddChar(',');
    if Opening = '{' then
    begin
      WriteString(Buffer, TJSONObject(Container).Names[Index]);
      Buffer.AddChar(':');
    end;
    WriteJson(Buffer, Container.Items[Index]);
  end;
  Buffer.AddChar(Closing);
end;

procedure WriteJson(var Buffer: TTextBuffer; Data: TJSONData);
begin
  if Data = nil then
    Buffer.Add('null')
  else
    case Data.JSONType of
      jtObject: WriteMembers(Buffer, Data, '{', '}');
      jtArray: WriteMembers(Buffer, Data, '[', ']');
      jtString: WriteString(Buffer, Data.AsString);
      jtNumber:
        { One made with its constructor is of fpjson's own class. }
        if Data.ClassType = TJSONFloatNumber then
          Buffer.Add(FloatText(Data.AsFloat))
        else
          Buffer.Add(Data.AsJSON);
    else
      Buffer.Add(Data.AsJSON);
    end;
end;

end.
