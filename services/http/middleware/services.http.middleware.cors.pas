{ Lets pages of other origins call the service (Fetch Standard, 3.2). }
unit Services.Http.Middleware.Cors;

{$include anoa.inc}

interface

uses
  Services.Http.Core.Application;

{ It goes before all other middleware, since a preflight request carries no credentials to pass it. }
procedure AddCors(Application: TApplication; const Origins: string; WithCredentials: Boolean);

implementation

uses
  SysUtils, Services.Http.Core.Request, Services.Http.Core.Response, Services.Http.Core.Types, Services.Text;

type
  TCors = class
    Origins: string;
    WithCredentials: Boolean;
    procedure Apply(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
  end;

const
  AnyOrigin = '*';

procedure TCors.Apply(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
var
  Origin, Method, Headers: string;
  Allowed: Boolean;
begin
  Origin := AnyOrigin;
  if Origins <> AnyOrigin then
  begin
    Origin := Request.Headers['Origin'];
    Response.Header('Vary', 'Origin');
  end;
  Allowed := (Origin <> '') and (SpanOf(Origins).Lists(Origin) or SpanOf(Origins).Lists(Origin + '/'));
  if Allowed then
    Response.Header('Access-Control-Allow-Origin', Origin);
  if Allowed and WithCredentials then
    Response.Header('Access-Control-Allow-Credentials', 'true');
  Method := '';
  if TServedRequest(Request).Head^.Method.Equals('OPTIONS') then
    Method := Request.Headers['Access-Control-Request-Method'];
  if Method = '' then
  begin
    if Allowed and not WithCredentials then
      Response.Header('Access-Control-Expose-Headers', '*');
    Next;
    Exit;
  end;
  Response.Status(NoContent);
  if not Allowed then
    Exit;
  Response.Header('Access-Control-Allow-Methods', Method).Header('Access-Control-Max-Age', '600');
  Headers := Request.Headers['Access-Control-Request-Headers'];
  if Headers <> '' then
    Response.Header('Access-Control-Allow-Headers', Headers);
end;

procedure AddCors(Application: TApplication; const Origins: string; WithCredentials: Boolean);
var
  Cors: TCors;
  First: TMiddleware;
begin
  if WithCredentials and SpanOf(Origins).Lists(AnyOrigin) then
    raise EArgumentException.Create('Http.Cors: credentials need a list of origins, not *');
  Cors := TCors.Create;
  Cors.Origins := Origins;
  if SpanOf(Origins).Lists(AnyOrigin) then
    Cors.Origins := AnyOrigin;
  Cors.WithCredentials := WithCredentials;
  First := TMiddleware.Create;
  First.Method := @Cors.Apply;
  First.Next := Application.FirstMiddleware;
  Application.FirstMiddleware := First;
end;

end.
