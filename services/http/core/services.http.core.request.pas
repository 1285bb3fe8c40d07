{ The request as a handler sees it. It makes a string only when one is asked for. }
unit Services.Http.Core.Request;

{$include anoa.inc}

interface

uses
  Anoa.Service, Services.Http.Core.Router, Services.Http.Core.Types, Services.Http.H1.Reader, Services.Text;

type
  { Valid until the handler returns. A value that is absent reads as ''. }
  THttpRequest = class
  strict protected
    FParsed: PParsedRequest;
    FConnection: TConnection;
    FLimits: PHttpLimits;
    FRoute: TRoute;
    FItems: array of record
      Name, Value: string;
    end;
    FDocument: TObject;
  strict private
    function GetMethod: string;
    function GetTarget: string;
    function GetPath: string;
    function GetBody: string;
    function GetRemoteAddress: string;
    function GetParam(const Name: string): string;
    function GetQuery(const Name: string): string;
    function GetHeader(const Name: string): string;
    function GetFormValue(const Name: string): string;
    function GetCookie(const Name: string): string;
    function FindItem(const Name: string): SizeInt;
    function GetItem(const Name: string): string;
    procedure SetItem(const Name, Value: string);
  public
    property Method: string read GetMethod;
    { The path and the query as the client sent them. }
    property Target: string read GetTarget;
    { Percent-decoded, without the query. }
    property Path: string read GetPath;
    property Body: string read GetBody;
    property RemoteAddress: string read GetRemoteAddress;
    { What stands for :Name in the route's pattern, or for '*'. }
    property Params[const Name: string]: string read GetParam;
    property Query[const Name: string]: string read GetQuery;
    { By a name in any letter case. }
    property Headers[const Name: string]: string read GetHeader;
    { From a URL-encoded body. }
    property Form[const Name: string]: string read GetFormValue;
    property Cookies[const Name: string]: string read GetCookie;
    { Values that middleware leaves for what runs after it. }
    property Items[const Name: string]: string read GetItem write SetItem;
  end;

  { The server's side of the same object. }
  TServedRequest = class(THttpRequest)
  public
    procedure Open(Parsed: PParsedRequest; Connection: TConnection; Limits: PHttpLimits); inline;
    procedure Close; inline;
    procedure Forget;
    function MethodSpan: TSpan; inline;
    function PathSpan: TSpan; inline;
    property Limits: PHttpLimits read FLimits;
    property Route: TRoute read FRoute write FRoute;
    { The parsed body, which the request owns. }
    property Document: TObject read FDocument write FDocument;
  end;

implementation

uses
  SysUtils, Services.Http.Core.Values;

function THttpRequest.GetMethod: string;
begin
  Result := FParsed^.Head.Method.Within(FParsed^.Text.Data).Text;
end;

function THttpRequest.GetTarget: string;
begin
  Result := FParsed^.Head.Target.Within(FParsed^.Text.Data).Text;
end;

function THttpRequest.GetPath: string;
begin
  Result := Decoded(FParsed^.Head.Path.Within(FParsed^.Text.Data), PathEncoding);
end;

function THttpRequest.GetBody: string;
begin
  Result := FParsed^.Body;
end;

function THttpRequest.GetRemoteAddress: string;
begin
  Result := FConnection.RemoteAddress;
end;

function THttpRequest.GetParam(const Name: string): string;
begin
  if FRoute = nil then
    Result := ''
  else
    Result := FRoute.Parameter(FParsed^.Head.Path.Within(FParsed^.Text.Data), Name);
end;

function THttpRequest.GetQuery(const Name: string): string;
begin
  Result := FormValue(FParsed^.Head.Query.Within(FParsed^.Text.Data), Name);
end;

function THttpRequest.GetHeader(const Name: string): string;
begin
  { The host in an absolute target overrules the header (RFC 9112, 3.2.2). }
  if (FParsed^.Head.Authority.Count > 0) and SpanOf(Name).EqualsIgnoringCase('Host') then
    Result := FParsed^.Head.Authority.Within(FParsed^.Text.Data).Text
  else
    Result := HeaderValue(FParsed^.Head.Headers.Within(FParsed^.Text.Data), Name);
end;

function THttpRequest.GetFormValue(const Name: string): string;
const
  FormType = 'application/x-www-form-urlencoded';
var
  Lines, ContentType: TSpan;
begin
  Lines := FParsed^.Head.Headers.Within(FParsed^.Text.Data);
  if (FParsed^.Body <> '') and TakeHeader(Lines, 'Content-Type', ContentType) and
    not ContentType.Take(';').Trimmed.EqualsIgnoringCase(FormType) then
    raise EHttpError.Create(UnsupportedMediaType, 'The body must be of type ' + FormType);
  Result := FormValue(SpanOf(FParsed^.Body), Name);
end;

function THttpRequest.GetCookie(const Name: string): string;
begin
  Result := CookieValue(FParsed^.Head.Headers.Within(FParsed^.Text.Data), Name);
end;

function THttpRequest.FindItem(const Name: string): SizeInt;
begin
  Result := 0;
  while (Result < Length(FItems)) and (FItems[Result].Name <> Name) do
    Inc(Result);
end;

function THttpRequest.GetItem(const Name: string): string;
var
  Index: SizeInt;
begin
  Index := FindItem(Name);
  if Index < Length(FItems) then
    Result := FItems[Index].Value
  else
    Result := '';
end;

procedure THttpRequest.SetItem(const Name, Value: string);
var
  Index: SizeInt;
begin
  Index := FindItem(Name);
  if Index = Length(FItems) then
    SetLength(FItems, Index + 1);
  FItems[Index].Name := Name;
  FItems[Index].Value := Value;
end;

procedure TServedRequest.Open(Parsed: PParsedRequest; Connection: TConnection; Limits: PHttpLimits);
begin
  FParsed := Parsed;
  FConnection := Connection;
  FLimits := Limits;
  FRoute := nil;
end;

procedure TServedRequest.Forget;
begin
  FItems := nil;
  FreeAndNil(FDocument);
end;

procedure TServedRequest.Close;
begin
  if (FItems <> nil) or (FDocument <> nil) then
    Forget;
end;

function TServedRequest.MethodSpan: TSpan;
begin
  Result := FParsed^.Head.Method.Within(FParsed^.Text.Data);
end;

function TServedRequest.PathSpan: TSpan;
begin
  Result := FParsed^.Head.Path.Within(FParsed^.Text.Data);
end;

end.
