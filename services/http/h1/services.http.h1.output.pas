{ A response on its way to the client: when its head goes out, how its body is framed, and waiting for a slow reader.
  Every byte of a response leaves through this unit. }
unit Services.Http.H1.Output;

{$include anoa.inc}

interface

uses
  Anoa.Service, Kernel.Base.Time, Services.Http.Core.Fields, Services.Http.Core.Types, Services.Http.H1.HeadWriter,
  Services.Http.H1.Reader, Services.Text;

type
  { All zeroes is ready for Open. }
  TOutput = record
  strict private
    FWriter: THeadWriter;
    FParsed: PParsedRequest;
    FConnection: TConnection;
    FLimits: PHttpLimits;
    FNextSecond: TInstant;
    FOmitsBody: Boolean;
    procedure ReadClock;
    procedure ComposeHead(Framing: TFraming; ContentLength: Int64);
    procedure WaitForRoom;
    procedure Transmit(Content: TSpan);
    procedure EndStream;
  public
    Facts: TResponseHead;
    Fields: TResponseFields;
    { The body so far, held back so that middleware or an error can still change the response. }
    Held: TTextBuffer;
    { Stands for Held, to spare a copy. }
    HeldText: RawByteString;
    { Whether the head has gone out. }
    Started: Boolean;
    BodyBytes: Int64;
    procedure Open(Parsed: PParsedRequest; Connection: TConnection; Limits: PHttpLimits); inline;
    { Sends the head if need be, and what is held. It waits while the client lags. }
    procedure Flush;
    { Flushes, and sends Content after that. }
    procedure Stream(const Content: TSpan);
    procedure Finish;
    { Ends a response that has started, in a way that the client can tell from a whole one. }
    procedure BreakOff;
    { Whether more of the body would reach anybody. }
    function Wanted: Boolean;
    { Drops the body, and buffers that it made large. }
    procedure Close; inline;
    procedure Release;
    property Connection: TConnection read FConnection;
    property Parsed: PParsedRequest read FParsed;
  end;

const
  { A body up to this size is held back and sent with its length; a longer one goes out in pieces of this size. }
  PieceBytes = 32 * 1024;
  { Up to this size, copying a body costs less than a reference to it, or a write of its own. }
  CopiedBytes = 1024;

implementation

uses
  Kernel.Arch.Clock, Kernel.Mem.Pages, Kernel.Sched.Threads, Rtl.Service.Controls, Services.Http.H1.Head;

procedure TOutput.Open(Parsed: PParsedRequest; Connection: TConnection; Limits: PHttpLimits);
begin
  FParsed := Parsed;
  FConnection := Connection;
  FLimits := Limits;
  Facts.Status := Ok;
  Facts.DefaultType := PlainText;
  Facts.Mode := StaysOpen;
  Fields.Lines.Count := 0;
  Fields.Traits := [];
  Started := False;
  BodyBytes := 0;
end;

procedure TOutput.ReadClock;
var
  Now: Int64;
begin
  Now := WallClockNow;
  Facts.Seconds := Now div Second;
  FNextSecond := MonotonicNow + Second - Now mod Second;
end;

procedure TOutput.ComposeHead(Framing: TFraming; ContentLength: Int64);
begin
  if RecentNow >= FNextSecond then
    ReadClock;
  if (Facts.Status < Ok) or (Facts.Status = NoContent) or (Facts.Status = NotModified) then
  begin
    Framing := NoBody;
    Facts.DefaultType := NoType;
  end;
  FOmitsBody := (Framing = NoBody) or (IsHead in FParsed^.Head.Traits);
  Facts.Framing := Framing;
  Facts.ContentLength := ContentLength;
  { In a stop, a request that is already waiting behind this one still gets its answer. }
  if Facts.Mode = StaysOpen then
    if not FParsed^.Head.KeepsAlive or (OwnClose in Fields.Traits) or (Framing = ByClosing) or
      (ShutdownRequested and (FConnection.Available = 0)) then
      Facts.Mode := Closes
    else if Http10 in FParsed^.Head.Traits then
      Facts.Mode := StaysOpenAsAsked;
  FWriter.Write(Facts, Fields);
  Started := True;
end;

{ A client that takes nothing is dropped after the timeout, or after a second if its response holds scarce memory. }
procedure TOutput.WaitForRoom;
const
  LookEveryMs = 1000;
var
  LeftMs, StepMs: Integer;
begin
  LeftMs := FLimits^.BodyTimeoutMs;
  StepMs := LookEveryMs;
  repeat
    if (LeftMs > 0) and (LeftMs < StepMs) then
      StepMs := LeftMs;
    if FConnection.WaitUntilPending(2 * PieceBytes, StepMs) or not FConnection.Connected then
      Exit;
    if LeftMs = StepMs then
      Break;
    if LeftMs > 0 then
      Dec(LeftMs, StepMs);
  until MemoryIsShort;
  FConnection.Abort;
end;

procedure TOutput.Transmit(Content: TSpan);
var
  Piece: SizeInt;
  SizeLine: ShortString;
begin
  if (Facts.Framing = ByLength) and (Content.Count > Facts.ContentLength - BodyBytes) then
    Content.Count := Facts.ContentLength - BodyBytes;
  while (Content.Count > 0) and Wanted do
  begin
    WaitForRoom;
    Piece := Content.Count;
    if Piece > PieceBytes then
      Piece := PieceBytes;
    if Facts.Framing = ByChunks then
    begin
      SizeLine := HexStr(Piece, BsrDWord(Piece) div 4 + 1) + CrLf;
      FConnection.Write(SizeLine[1], Length(SizeLine));
    end;
    FConnection.Write(Content.Start^, Piece);
    if Facts.Framing = ByChunks then
      FConnection.Write(CrLf);
    Inc(BodyBytes, Piece);
    Content.Skip(Piece);
  end;
end;

procedure TOutput.Flush;
begin
  if not Started then
  begin
    if OwnLength in Fields.Traits then
      ComposeHead(ByLength, Fields.ContentLength)
    else if Http10 in FParsed^.Head.Traits then
      ComposeHead(ByClosing, 0)
    else
      ComposeHead(ByChunks, 0);
    FConnection.Write(FWriter.Buffer.Data^, FWriter.Buffer.Count);
  end;
  Transmit(SpanOf(HeldText));
  HeldText := '';
  Transmit(Held.Span);
  Held.Count := 0;
end;

procedure TOutput.Stream(const Content: TSpan);
begin
  Flush;
  Transmit(Content);
end;

procedure TOutput.EndStream;
begin
  Flush;
  if FOmitsBody then
    Exit;
  if Facts.Framing = ByChunks then
    FConnection.Write('0' + CrLf + CrLf)
  else if (Facts.Framing = ByLength) and (BodyBytes < Facts.ContentLength) then
    BreakOff;
end;

procedure TOutput.Finish;
var
  Body: TSpan;
begin
  if Started then
  begin
    EndStream;
    Exit;
  end;
  Body := SpanOf(HeldText);
  if Body.Count = 0 then
    Body := Held.Span;
  if (OwnLength in Fields.Traits) and (IsHead in FParsed^.Head.Traits) then
    ComposeHead(ByLength, Fields.ContentLength)
  else
    ComposeHead(ByLength, Body.Count);
  if (Body.Count <= CopiedBytes) and not FOmitsBody then
  begin
    FWriter.Buffer.Add(Body.Start, Body.Count);
    BodyBytes := Body.Count;
  end;
  FConnection.Write(FWriter.Buffer.Data^, FWriter.Buffer.Count);
  if Body.Count > CopiedBytes then
    Transmit(Body);
end;

procedure TOutput.BreakOff;
begin
  Facts.Mode := Closes;
  if Facts.Framing = ByClosing then
    FConnection.Abort;
end;

function TOutput.Wanted: Boolean;
begin
  Result := FConnection.Connected and not (Started and FOmitsBody);
end;

procedure TOutput.Close;
begin
  if Pointer(HeldText) <> nil then
    HeldText := '';
  Held.Count := 0;
  if Held.Capacity + Fields.Lines.Capacity > 2 * PieceBytes then
    Release;
end;

procedure TOutput.Release;
begin
  Held.Release;
  Fields.Lines.Release;
  FWriter.Buffer.Release;
  FWriter := Default(THeadWriter);
end;

end.
