{ Does what a test posts as JSON: a statement, a transaction or migrations, on the database of a URL. Each URL is opened
  once, those in the arguments at the start. }
program SqlGateway;

{$mode objfpc}{$H+}

uses
  SysUtils, fpjson, Anoa.Http, Anoa.Json, Anoa.Sql, Anoa.Sql.Postgres, Anoa.Sql.Sqlite;

var
  Urls: TStringArray;
  Databases: array of TDatabase;

function Database(const Url: string; Connections: Integer = 16): TDatabase;
var
  Index: Integer;
begin
  for Index := 0 to High(Urls) do
    if Urls[Index] = Url then
      Exit(Databases[Index]);
  Result := OpenDatabase(Url, 60000, Connections);
  Insert(Url, Urls, 0);
  Insert(Result, Databases, 0);
end;

function Outcome(Order: TJSONObject): TJSONData;
var
  Db: TDatabase;
  Work: TTransaction;
  Step: TJSONEnum;
begin
  Db := Database(Order.Strings['url'], Order.Get('connections', 16)).WithTimeout(Order.Get('timeout', 60000));
  if Order.Find('migrate') <> nil then
    Exit(CreateJSON(Db.Migrate(Order.Strings['migrate'])));
  if Order.Get('count', False) then
    Exit(CreateJSON(Db.Query(Order.Strings['sql']).Count));
  if Order.Find('transaction') = nil then
    Exit(Db.Query(Order.Strings['sql']).ToJson);
  Work := Db.StartTransaction;
  for Step in Order.Arrays['transaction'] do
    if Step.Value.AsString = 'halt' then
      Halt(1)
    else
      Work.Execute(Step.Value.AsString);
  Work.Commit;
  Result := CreateJSON(True);
end;

procedure Serve(Request: THttpRequest; Response: THttpResponse);
begin
  try
    Response.SendJson(Outcome(Request.JsonObject));
  except
    on Error: ESqlError do
      Response.SendJson(TJSONObject.Create(
        ['state', Error.SqlState, 'message', Error.Message, 'unavailable', Error is ESqlUnavailable]));
  end;
end;

procedure Greet(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('hello');
end;

var
  Index: Integer;
  Unfinished: TTransaction;
begin
  for Index := 1 to ParamCount do
    Database(ParamStr(Index)).Query('select random()');
  if GetEnvironmentVariable('UNFINISHED') <> '' then
    Unfinished := Databases[0].StartTransaction;
  if GetEnvironmentVariable('ISOLATE') <> '' then
    Http.IsolateRequests(60000);
  Http.Get('/', @Greet);
  Http.Post('/', @Serve);
  Http.Listen(80);
  Unfinished.Rollback;
end.
