{ A service that writes much: an access log if LOG is set, and numbered lines on request. }
program Talkative;

uses
  SysUtils, Anoa.Cores, Anoa.Http;

{ Each line is longer than the buffer of a Text, so it is written in pieces. }
procedure Print(var Stream: Text; Request: THttpRequest);
var
  Number: Integer;
begin
  for Number := 1 to StrToInt(Request.Params['lines']) do
  begin
    WriteLn(Stream, 'line ', Number, ' ', StringOfChar('x', 1000), ' end');
    Yield;
  end;
  Flush(Stream);
end;

procedure PrintOutput(Request: THttpRequest; Response: THttpResponse);
begin
  Print(Output, Request);
end;

procedure PrintErrors(Request: THttpRequest; Response: THttpResponse);
begin
  Print(StdErr, Request);
end;

procedure Quiet(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('quiet');
end;

begin
  WriteLn('starting');
  Http.Get('/output/:lines', @PrintOutput);
  Http.Get('/errors/:lines', @PrintErrors);
  Http.Get('/', @Quiet);
  Http.Health;
  Http.Metrics;
  if GetEnvironmentVariable('LOG') <> '' then
    Http.AccessLog;
  if GetEnvironmentVariable('ISOLATE') <> '' then
    Http.IsolateRequests;
  Http.Listen(80);
end.
