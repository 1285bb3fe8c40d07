{ Answers with an access log, holds its core for a while, complains, or hangs for good. }
program AlarmServer;

uses
  Anoa.Guest, Anoa.Http, Anoa.Log;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('Hello World');
end;

procedure Stall(Request: THttpRequest; Response: THttpResponse);
var
  Began: Int64;
begin
  Began := MonotonicNs;
  repeat
  until MonotonicNs - Began > 2000000000;
end;

procedure Complain(Request: THttpRequest; Response: THttpResponse);
const
  Line = 'about to complain' + #10;
begin
  TryWriteLog(Line, Length(Line));
  WriteLn(StdErr, 'a complaint');
  Flush(StdErr);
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
  Http.Get('/stall', @Stall);
  Http.Get('/complain', @Complain);
  Http.Get('/hang', @Hang);
  Http.AccessLog;
  Http.Listen(80);
end.
