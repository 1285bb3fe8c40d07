{ HelloWorld on port 80, and the same with the access log on port 81. }
program Logged;

uses
  Anoa.Http;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('Hello World');
end;

var
  Logging: THttpServer;
begin
  Logging := THttpServer.Create;
  Logging.Get('/', @Hello);
  Logging.AccessLog;
  Logging.Start(81);
  Http.Get('/', @Hello);
  Http.Listen(80);
end.
