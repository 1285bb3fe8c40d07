{ Isolation together with JSON, static files and the access log. }
program IsolatedFeatures;

uses
  Classes, SysUtils, Anoa.Http, Anoa.Json;

var
  Visits: Integer = 0;

procedure Stamp(Request: THttpRequest; Response: THttpResponse);
begin
  Inc(Visits);
  Request.JsonObject.Integers['visits'] := Visits;
  WriteLn('stamped');
  Response.SendJson(Request.Json);
end;

var
  Page: TStringList;
begin
  CreateDir('/site');
  Page := TStringList.Create;
  Page.Add(StringOfChar('x', 999999));
  Page.SaveToFile('/site/page.txt');
  Page.Free;
  Http.Post('/stamp', @Stamp);
  Http.Files('/site', '/site');
  Http.AccessLog;
  Http.IsolateRequests;
  Http.Listen(80);
end.
