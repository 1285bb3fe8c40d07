{ HelloWorld with each request isolated. The argument is how many MiB of heap the requests leave untouched. }
program Isolated;

uses
  SysUtils, Anoa.Http;

var
  Untouched: array of Byte;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('Hello World');
end;

begin
  SetLength(Untouched, StrToInt(ParamStr(1)) shl 20);
  Http.Get('/', @Hello);
  Http.IsolateRequests;
  Http.Listen(80);
end.
