{ A service whose environment says which version it is, and how it misbehaves. }
program Versioned;

uses
  SysUtils, Anoa.Http;

var
  Fault: string;

{ Whether the test has made this file in the shared folder. }
function Signalled(const Name: string): Boolean;
begin
  Result := FileExists('/shared/' + Name);
end;

procedure Version(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(GetEnvironmentVariable('VERSION'));
end;

procedure Health(Request: THttpRequest; Response: THttpResponse);
begin
  if (Fault = 'unhealthy') or (Fault = 'waits') and not Signalled('ready') then
    Response.Status(503);
  Response.Send('');
end;

procedure Slow(Request: THttpRequest; Response: THttpResponse);
begin
  WriteLn('a slow request has begun');
  Flush(Output);
  while not Signalled('finish') do
    Sleep(10);
  Version(Request, Response);
end;

begin
  Fault := GetEnvironmentVariable('FAULT');
  WriteLn('starting ', GetEnvironmentVariable('VERSION'));
  Flush(Output);
  if (Fault = 'raises') or Signalled('raise') then
    raise Exception.Create('the database is missing');
  Http.Get('/', @Version);
  Http.Get('/healthz', @Health);
  Http.Get('/slow', @Slow);
  Http.Listen(StrToIntDef(GetEnvironmentVariable('PORT'), 80));
  WriteLn('finished ', GetEnvironmentVariable('VERSION'));
end.
