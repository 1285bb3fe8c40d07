{ HelloWorld by HTTPS, where each answer has been through PostgreSQL. }
program Stocked;

uses
  SysUtils, Anoa.Http, Anoa.Sql, Anoa.Sql.Postgres, Anoa.Tls;

var
  Db: TDatabase;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
var
  Row: TRow;
begin
  for Row in Db.Query('select $1::text as greeting', ['Hello World']) do
    Response.Send(Row['greeting'].AsString);
end;

begin
  Db := OpenDatabase(GetEnvironmentVariable('DATABASE_URL'));
  Http.Get('/', @Hello);
  Http.Listen(443, LoadCertificate('/tls/cert.pem', '/tls/key.pem'));
end.
