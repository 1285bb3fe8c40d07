{ The response as a handler sees it. }
unit Services.Http.Core.Response;

{$include anoa.inc}

interface

uses
  Anoa.Service, Services.Http.Core.Output, Services.Http.Core.Protocol, Services.Http.Core.Request,
  Services.Http.Core.Types;

type
  { Valid until the handler returns. It goes out then, unless it is streamed. }
  THttpResponse = class(TPerRequestObject)
  strict protected
    FOutput: TOutput;
    FRequest: TServedRequest;
  strict private
    procedure CheckNotStarted; inline;
    procedure Stream(const Text: RawByteString);
    function GetStatusCode: Integer;
  public
    { From 200 to 599. The default is 200. }
    function Status(Code: Integer): THttpResponse;
    { Replaces an earlier header of that name; Set-Cookie, Vary, Link and WWW-Authenticate add up instead. }
    function Header(const Name: string; const Value: RawByteString): THttpResponse;
    { Sets the body, in place of an earlier one. }
    procedure Send(const Text: RawByteString = '');
    procedure Redirect(const Location: RawByteString; Code: Integer = Found);
    { Adds to the body. Once that has grown long it is streamed, and Write waits while the client lags. }
    procedure Write(const Text: RawByteString);
    { Sends the head and the body so far. }
    procedure Flush;
    { Sends one server-sent event at once. }
    procedure SendEvent(const Data: RawByteString; const Name: RawByteString = ''; const Id: RawByteString = '');
    { False once the client has gone or a stop is asked for: time to end a stream. }
    function Connected: Boolean;
    { Answers 101 and gives the connection to this core's instance of the service, with Data as its Data.
      If the request does not offer that protocol, it frees Data and raises EHttpError with 426. }
    procedure Upgrade(const Protocol: string; Service: TMicroserviceClass; Data: TObject = nil);
    property StatusCode: Integer read GetStatusCode;
  end;

  { The server's side of the same object. }
  TServedResponse = class(THttpResponse)
  public
    constructor Create(Request: TServedRequest; Writer: TResponseWriter);
    destructor Destroy; override;
    function Output: POutput; inline;
    property Request: TServedRequest read FRequest;
  end;

implementation

uses
  SysUtils, Anoa.Cores, Anoa.Guest, Services.Http.Core.Values, Services.Text;

procedure RejectChange;
begin
  raise EInvalidOpException.Create('The head of the response has been sent already');
end;

procedure RejectStatus(Code: Integer);
begin
  raise EArgumentException.Create(IntToStr(Code) + ' is not a status from 200 to 599');
end;

procedure THttpResponse.CheckNotStarted;
begin
  if FOutput.Writer.Started then
    RejectChange;
end;

function THttpResponse.GetStatusCode: Integer;
begin
  Result := FOutput.Head.Status;
end;

function THttpResponse.Status(Code: Integer): THttpResponse;
begin
  CheckNotStarted;
  if (Code < Ok) or (Code > High(TStatusCode)) then
    RejectStatus(Code);
  if FOutput.Head.Status = SwitchingProtocols then
    FOutput.WithdrawUpgrade;
  FOutput.Head.Status := Code;
  Result := Self;
end;

function THttpResponse.Header(const Name: string; const Value: RawByteString): THttpResponse;
begin
  CheckNotStarted;
  FOutput.Head.Fields.Put(Name, Value);
  Result := Self;
end;

procedure THttpResponse.Send(const Text: RawByteString);
begin
  if FOutput.Writer.Started then
  begin
    Write(Text);
    Exit;
  end;
  CheckedSpanOf(Text);
  FOutput.Head.DefaultType := PlainText;
  FOutput.Held.Count := 0;
  if (Length(Text) > CopiedBytes) or (Pointer(FOutput.HeldText) <> nil) then
    FOutput.HeldText := Text
  else
    FOutput.Held.Add(Text);
end;

procedure THttpResponse.Redirect(const Location: RawByteString; Code: Integer);
var
  Encoded: RawByteString;
  Character: Char;
begin
  CheckedSpanOf(Location);
  Encoded := '';
  for Character in Location do
    if Character in ['!'..'~'] then
      Encoded := Encoded + Character
    else
      Encoded := Encoded + '%' + HexStr(Ord(Character), 2);
  Status(Code).Header('Location', Encoded).Send;
end;

procedure THttpResponse.Stream(const Text: RawByteString);
var
  Kept: RawByteString;
begin
  { While this waits, another handler may assign to the variable that Text came from. }
  Kept := Text;
  FOutput.Stream(SpanOf(Kept));
  { With the client gone nothing else would make a handler that writes on and on give way. }
  if not FOutput.Wanted then
    Yield;
end;

procedure THttpResponse.Write(const Text: RawByteString);
begin
  if CheckedSpanOf(Text).Count > PieceBytes - Length(FOutput.HeldText) - FOutput.Held.Count then
  begin
    Stream(Text);
    Exit;
  end;
  if FOutput.HeldText <> '' then
  begin
    FOutput.Held.Add(FOutput.HeldText);
    FOutput.HeldText := '';
  end;
  FOutput.Held.Add(Text);
end;

procedure THttpResponse.Flush;
begin
  FOutput.Flush;
  Yield;
end;

{ A line break in the data begins another data line, and one in the name or the id becomes a space
  (HTML Living Standard, 9.2.5). }
procedure THttpResponse.SendEvent(const Data, Name, Id: RawByteString);

  procedure AddField(const Opening, Value, LineBreak: RawByteString);
  var
    Index: SizeInt;
  begin
    FOutput.Held.Add(Opening);
    for Index := 1 to Length(Value) do
      if not (Value[Index] in [Cr, Lf]) then
        FOutput.Held.AddChar(Value[Index])
      else if (Value[Index] = Cr) or (Index = 1) or (Value[Index - 1] <> Cr) then
        FOutput.Held.Add(LineBreak);
    FOutput.Held.AddChar(Lf);
  end;

begin
  CheckedSpanOf(Data);
  CheckedSpanOf(Name);
  CheckedSpanOf(Id);
  if not FOutput.Writer.Started then
    Header('Content-Type', 'text/event-stream').Header('Cache-Control', 'no-cache');
  if Name <> '' then
    AddField('event: ', Name, ' ');
  if Id <> '' then
    AddField('id: ', Id, ' ');
  AddField('data: ', Data, Lf + 'data: ');
  FOutput.Held.AddChar(Lf);
  Flush;
end;

function THttpResponse.Connected: Boolean;
begin
  Result := FOutput.Wanted and not FOutput.Writer.PeerFinished and not ShutdownRequested;
end;

procedure THttpResponse.Upgrade(const Protocol: string; Service: TMicroserviceClass; Data: TObject);
var
  Offered: string;
begin
  try
    ForbidIfIsolated('Upgrade');
    if Service = nil then
      raise EArgumentNilException.Create('Upgrade needs the class of a service');
    Status(Ok).Header('Upgrade', Protocol);
    Offered := HeaderValue(FRequest.Head^.Fields, 'Upgrade');
    if not SpanOf(Offered).Lists(Protocol) or not FOutput.Writer.CanUpgrade then
      raise EHttpError.Create(UpgradeRequired, 'This needs an upgrade to ' + Protocol);
  except
    Data.Free;
    raise;
  end;
  FOutput.Upgrade(Service, Data);
end;

constructor TServedResponse.Create(Request: TServedRequest; Writer: TResponseWriter);
begin
  FRequest := Request;
  FOutput.Writer := Writer;
end;

destructor TServedResponse.Destroy;
begin
  FOutput.Release;
end;

function TServedResponse.Output: POutput;
begin
  Result := @FOutput;
end;

end.
