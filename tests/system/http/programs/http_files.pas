{ Serves the shared folder /site/public, with a guarded part. }
program Http_Files;

uses
  Anoa.Http;

procedure Forbid(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
begin
  Response.Status(403);
end;

begin
  Http.Use('/static/guarded', @Forbid);
  Http.Files('/static', '/site/public');
  Http.Files('/', '/site/public/docs/');
  Http.Listen(80);
end.
