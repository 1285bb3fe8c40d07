{ Answers with an access log, or hangs for good. }
program AlarmServer;

uses
  Anoa.Http, Anoa.Log;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('Hello World');
end;

procedure Hang(Request: THttpRequest; Response: THttpResponse);
const
  Line = 'about to hang' + #10;
begin
  TryWriteLog(Line, Length(Line));
  repeat
  until False;
end;

begin
  Http.Get('/', @Hello);
  Http.Get('/hang', @Hang);
  Http.AccessLog;
  Http.Listen(80);
end.
