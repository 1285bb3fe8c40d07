{ The response as a handler sees it. }
unit Services.Http.Core.Response;

{$include anoa.inc}

interface

uses
  Anoa.Service, Services.Http.Core.Types, Services.Http.H1.Output;

type
  POutput = ^TOutput;

  { Valid until the handler returns. It goes out then, unless it is streamed. }
  THttpResponse = class
  strict protected
    FOutput: TOutput;
    FSuccessor: TMicroserviceClass;
    FSuccessorData: TObject;
  strict private
    procedure CheckNotStarted; inline;
    procedure WithdrawUpgrade;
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
  strict private
    FRequest: TObject;
  public
    constructor Create(Request: TObject);
    destructor Destroy; override;
    function Output: POutput; inline;
    procedure HandOver;
    property Request: TObject read FRequest;
  end;

implementation

uses
  SysUtils, Kernel.Process, Rtl.Service.Controls, Services.Http.Core.Fields, Services.Http.Core.Values,
  Services.Http.H1.Head, Services.Http.H1.HeadWriter, Services.Text;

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
  if FOutput.Started then
    RejectChange;
end;

procedure THttpResponse.WithdrawUpgrade;
begin
  FOutput.Facts.Mode := StaysOpen;
  FreeAndNil(FSuccessorData);
end;

function THttpResponse.GetStatusCode: Integer;
begin
  Result := FOutput.Facts.Status;
end;

function THttpResponse.Status(Code: Integer): THttpResponse;
begin
  CheckNotStarted;
  if (Code < Ok) or (Code > High(TStatusCode)) then
    RejectStatus(Code);
  if FOutput.Facts.Mode = Upgrades then
    WithdrawUpgrade;
  FOutput.Facts.Status := Code;
  Result := Self;
end;

function THttpResponse.Header(const Name: string; const Value: RawByteString): THttpResponse;
begin
  CheckNotStarted;
  FOutput.Fields.Put(Name, Value);
  Result := Self;
end;

procedure THttpResponse.Send(const Text: RawByteString);
begin
  if FOutput.Started then
  begin
    Write(Text);
    Exit;
  end;
  FOutput.Facts.DefaultType := PlainText;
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
  Encoded := '';
  for Character in Location do
    if Character in ['!'..'~'] then
      Encoded := Encoded + Character
    else
      Encoded := Encoded + '%' + HexStr(Ord(Character), 2);
  Status(Code).Header('Location', Encoded).Send;
end;

procedure THttpResponse.Write(const Text: RawByteString);
begin
  if Length(FOutput.HeldText) + FOutput.Held.Count + Length(Text) > PieceBytes then
  begin
    FOutput.Stream(SpanOf(Text));
    { With the client gone nothing else would make a handler that writes on and on give way. }
    if not FOutput.Wanted then
      ProgramYield;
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
  ProgramYield;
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
  if not FOutput.Started then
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
  Result := FOutput.Wanted and not FOutput.Connection.PeerFinished and not ShutdownRequested;
end;

procedure THttpResponse.Upgrade(const Protocol: string; Service: TMicroserviceClass; Data: TObject);
var
  Offered: string;
begin
  try
    Forbid('Upgrade');
    Status(Ok).Header('Upgrade', Protocol);
    Offered := HeaderValue(FOutput.Parsed^.Head.Headers.Within(FOutput.Parsed^.Text.Data), 'Upgrade');
    { HTTP/1.0 knows neither Upgrade nor 101 (RFC 9110, 7.8). }
    if not SpanOf(Offered).Lists(Protocol) or (Http10 in FOutput.Parsed^.Head.Traits) then
      raise EHttpError.Create(UpgradeRequired, 'This needs an upgrade to ' + Protocol);
  except
    Data.Free;
    raise;
  end;
  FSuccessorData := Data;
  FSuccessor := Service;
  FOutput.Facts.Status := SwitchingProtocols;
  FOutput.Facts.Mode := Upgrades;
end;

constructor TServedResponse.Create(Request: TObject);
begin
  FRequest := Request;
end;

destructor TServedResponse.Destroy;
begin
  FSuccessorData.Free;
  FOutput.Release;
end;

function TServedResponse.Output: POutput;
begin
  Result := @FOutput;
end;

procedure TServedResponse.HandOver;
begin
  FOutput.Connection.HandOver(FSuccessor, FSuccessorData);
  FSuccessorData := nil;
end;

end.
