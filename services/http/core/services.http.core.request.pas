{ The request as a handler sees it. It makes a string only when one is asked for. }
unit Services.Http.Core.Request;

{$include anoa.inc}

interface

uses
  Services.Http.Core.Protocol, Services.Http.Core.Router, Services.Http.Core.Types;

type
  { Valid until the handler returns. A value that is absent reads as ''. }
  THttpRequest = class(TPerRequestObject)
  strict protected
    FHead: PRequestHead;
    { Nil once it has given all of the body. }
    FBodyReader: TBodyReader;
    FBody: string;
    FWriter: TResponseWriter;
    FLimits: PHttpLimits;
    FRoute: TRoute;
    FItems: array of record
      Name, Value: string;
    end;
    FDocument: TObject;
  strict private
    procedure ReadBody;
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
    constructor Create(Limits: PHttpLimits; Writer: TResponseWriter);
    procedure Open(Head: PRequestHead; BodyReader: TBodyReader; Route: TRoute); inline;
    procedure Close; inline;
    procedure Forget;
    property Head: PRequestHead read FHead;
    property Limits: PHttpLimits read FLimits;
    property Route: TRoute read FRoute;
    { The parsed body, which the request owns. }
    property Document: TObject read FDocument write FDocument;
  end;

implementation

uses
  SysUtils, Services.Http.Core.Fields, Services.Http.Core.Values, Services.Text;

function THttpRequest.GetMethod: string;
begin
  Result := FHead^.Method.Text;
end;

function THttpRequest.GetTarget: string;
begin
  Result := FHead^.Target.Text;
end;

function THttpRequest.GetPath: string;
begin
  Result := Decoded(FHead^.Path, PathEncoding);
end;

procedure THttpRequest.ReadBody;
var
  Piece: string;
begin
  while FBodyReader.Read(Piece) do
    if FBody = '' then
      FBody := Piece
    else
      FBody := FBody + Piece;
  FBodyReader := nil;
end;

function THttpRequest.GetBody: string;
begin
  if FBodyReader <> nil then
    ReadBody;
  Result := FBody;
end;

function THttpRequest.GetRemoteAddress: string;
begin
  Result := FWriter.RemoteAddress;
end;

function THttpRequest.GetParam(const Name: string): string;
begin
  if FRoute = nil then
    Result := ''
  else
    Result := FRoute.Parameter(FHead^.Path, Name);
end;

function THttpRequest.GetQuery(const Name: string): string;
begin
  Result := FormValue(FHead^.Query, Name);
end;

function THttpRequest.GetHeader(const Name: string): string;
begin
  { The host in the target overrules the header (RFC 9110, 7.2). }
  if (FHead^.Authority.Count > 0) and SpanOf(Name).EqualsIgnoringCase('Host') then
    Result := FHead^.Authority.Text
  else
    Result := HeaderValue(FHead^.Fields, Name);
end;

function THttpRequest.GetFormValue(const Name: string): string;
const
  FormType = 'application/x-www-form-urlencoded';
var
  Fields: TFieldList;
  ContentType: TSpan;
begin
  if FBodyReader <> nil then
    ReadBody;
  Fields := FHead^.Fields;
  if (FBody <> '') and Fields.TakeNamed('Content-Type', ContentType) and
    not ContentType.Take(';').Trimmed.EqualsIgnoringCase(FormType) then
    raise EHttpError.Create(UnsupportedMediaType, 'The body must be of type ' + FormType);
  Result := FormValue(SpanOf(FBody), Name);
end;

function THttpRequest.GetCookie(const Name: string): string;
begin
  Result := CookieValue(FHead^.Fields, Name);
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

constructor TServedRequest.Create(Limits: PHttpLimits; Writer: TResponseWriter);
begin
  FLimits := Limits;
  FWriter := Writer;
end;

procedure TServedRequest.Open(Head: PRequestHead; BodyReader: TBodyReader; Route: TRoute);
begin
  FHead := Head;
  FBodyReader := BodyReader;
  FRoute := Route;
end;

procedure TServedRequest.Forget;
begin
  FBody := '';
  FItems := nil;
  FreeAndNil(FDocument);
end;

procedure TServedRequest.Close;
begin
  if (Pointer(FBody) <> nil) or (FItems <> nil) or (FDocument <> nil) then
    Forget;
end;

end.
