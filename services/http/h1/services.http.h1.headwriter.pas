{ Writes the status line and the headers of responses. Within one second most responses open with the same lines, so
  those stay in the buffer from one response to the next. }
unit Services.Http.H1.HeadWriter;

{$include anoa.inc}
{$packenum 1}

interface

uses
  Services.Http.Core.Fields, Services.Text;

type
  { How the client finds the end of the body (RFC 9112, 6.3). }
  TFraming = (NoBody, ByLength, ByChunks, ByClosing);
  { What becomes of the connection. HTTP/1.0 must be told that it stays open. }
  TConnectionMode = (StaysOpen, StaysOpenAsAsked, Closes, Upgrades);
  TDefaultType = (NoType, PlainText, JsonText);

  TResponseHead = record
    Status: Integer;
    DefaultType: TDefaultType;
    Framing: TFraming;
    Mode: TConnectionMode;
    ContentLength: Int64;
    { Since 1970. }
    Seconds: Int64;
  end;

  { All zeroes is a writer ready for use. }
  THeadWriter = record
  strict private
    { What the opening lines say. }
    FOpening: TResponseHead;
    FOpeningBytes: SizeInt;
    procedure Add(const Text: ShortString);
    procedure WriteOpening(const Facts: TResponseHead);
  public
    Buffer: TTextBuffer;
    { Leaves the head in Buffer, to which the caller may add. }
    procedure Write(Facts: TResponseHead; const Fields: TResponseFields);
  end;

implementation

uses
  Services.Http.Core.Dates, Services.Http.Core.Types;

const
  NoDate = -1;

procedure THeadWriter.Add(const Text: ShortString);
begin
  Buffer.Add(@Text[1], Length(Text));
end;

procedure THeadWriter.WriteOpening(const Facts: TResponseHead);
begin
  FOpening.Status := 0;
  Buffer.Count := 0;
  Add('HTTP/1.1 ');
  Buffer.AddDecimal(Facts.Status);
  Add(' ');
  Add(ReasonPhrase(Facts.Status));
  Add(CrLf);
  if Facts.Seconds <> NoDate then
  begin
    Add('Date: ');
    Add(HttpDate(Facts.Seconds));
    Add(CrLf);
  end;
  case Facts.DefaultType of
    PlainText: Add('Content-Type: text/plain; charset=utf-8' + CrLf);
    JsonText: Add('Content-Type: application/json' + CrLf);
  end;
  case Facts.Mode of
    StaysOpenAsAsked: Add('Connection: keep-alive' + CrLf);
    Closes: Add('Connection: close' + CrLf);
    Upgrades: Add('Connection: Upgrade' + CrLf);
  end;
  case Facts.Framing of
    ByLength: Add('Content-Length: ');
    ByChunks: Add('Transfer-Encoding: chunked' + CrLf);
  end;
  FOpeningBytes := Buffer.Count;
  FOpening := Facts;
end;

procedure THeadWriter.Write(Facts: TResponseHead; const Fields: TResponseFields);
begin
  if OwnType in Fields.Traits then
    Facts.DefaultType := NoType;
  if OwnDate in Fields.Traits then
    Facts.Seconds := NoDate;
  if (Facts.Status = FOpening.Status) and (Facts.Seconds = FOpening.Seconds) and (Facts.Mode = FOpening.Mode) and
    (Facts.DefaultType = FOpening.DefaultType) and (Facts.Framing = FOpening.Framing) then
    Buffer.Count := FOpeningBytes
  else
    WriteOpening(Facts);
  if Facts.Framing = ByLength then
  begin
    Buffer.AddDecimal(Facts.ContentLength);
    Buffer.EndLine;
  end;
  if Fields.Lines.Count > 0 then
    Buffer.Add(Fields.Lines.Data, Fields.Lines.Count);
  Buffer.EndLine;
end;

end.
