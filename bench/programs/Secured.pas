{ HelloWorld by HTTPS. }
program Secured;

uses
  Anoa.Http, Anoa.Tls;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('Hello World');
end;

begin
  Http.Get('/', @Hello);
  Http.Listen(443, LoadCertificate('/tls/cert.pem', '/tls/key.pem'));
end.
