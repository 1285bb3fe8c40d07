{ The headers that a program gives its response, kept as they will be sent. }
unit Services.Http.Core.Fields;

{$include anoa.inc}

interface

uses
  Services.Text;

type
  { The headers that the server would otherwise write itself. }
  TFieldTrait = (OwnType, OwnDate, OwnLength, OwnClose);

  { All zeroes is an empty list. }
  TResponseFields = record
    Lines: TTextBuffer;
    Traits: set of TFieldTrait;
    { Valid with OwnLength. }
    ContentLength: Int64;
    { Replaces a header of that name, unless it is of a kind that repeats. Control characters become spaces. }
    procedure Put(const Name: string; const Value: RawByteString);
    procedure Remove(const Name: string);
    { Removes what described the body that an error is about to replace. }
    procedure ForgetContent;
  end;

implementation

uses
  SysUtils, Services.Http.Core.Types, Services.Http.Core.Values;

procedure RejectHeader(const Name, Fault: string);
begin
  raise EArgumentException.Create('The header "' + Name + '" has an invalid ' + Fault);
end;

procedure TResponseFields.Remove(const Name: string);
var
  Rest, Value: TSpan;
  Line: PChar;
begin
  Rest := Lines.Span;
  if not TakeHeader(Rest, Name, Value) then
    Exit;
  Line := Rest.Start - 1;
  while (Line > Lines.Data) and (Line[-1] <> Lf) do
    Dec(Line);
  Move(Rest.Start^, Line^, Rest.Count);
  Dec(Lines.Count, Rest.Start - Line);
end;

procedure TResponseFields.Put(const Name: string; const Value: RawByteString);
var
  Key: TSpan;
  Index: SizeInt;
begin
  if not IsToken(Name) then
    RejectHeader(Name, 'name');
  Key := SpanOf(Name);
  { The server frames the message: of these three it takes note at most. }
  if Key.EqualsIgnoringCase('Content-Length') then
  begin
    if not SpanOf(Value).Trimmed.ToDecimal(ContentLength) then
      RejectHeader(Name, 'value');
    Include(Traits, OwnLength);
    Exit;
  end;
  if Key.EqualsIgnoringCase('Connection') then
  begin
    if SpanOf(Value).Lists('close') then
      Include(Traits, OwnClose);
    Exit;
  end;
  if Key.EqualsIgnoringCase('Transfer-Encoding') then
    Exit;
  if Key.EqualsIgnoringCase('Content-Type') then
    Include(Traits, OwnType)
  else if Key.EqualsIgnoringCase('Date') then
    Include(Traits, OwnDate);
  if (Lines.Count > 0) and not SpanOf('Set-Cookie,Vary,Link,WWW-Authenticate').Lists(Name) then
    Remove(Name);
  Lines.Reserve(Length(Name) + Length(Value) + Length(': ' + CrLf));
  Lines.Add(Name);
  Lines.Add(': ');
  for Index := 1 to Length(Value) do
    if Value[Index] in ValueCharacters then
      Lines.AddChar(Value[Index])
    else
      Lines.AddChar(' ');
  Lines.Add(CrLf);
end;

procedure TResponseFields.ForgetContent;
const
  Names: array[0..7] of PChar = ('Content-Type', 'Content-Encoding', 'Content-Disposition', 'Content-Range', 'ETag',
    'Last-Modified', 'Cache-Control', 'Expires');
var
  Index: Integer;
begin
  for Index := Low(Names) to High(Names) do
    Remove(Names[Index]);
  Traits := Traits - [OwnType, OwnLength];
end;

end.
