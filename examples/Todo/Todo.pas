{ A to-do list: a JSON API and a web page. To keep the list across restarts, share a folder:

    ./builder.py -r Todo -v ./todo-data:/data }
program Todo;

uses
  Classes, SysUtils, fpjson, Anoa.Http, Anoa.Json, TodoPage, TodoStore;

const
  DataFolder = '/data';
  MaxTitleBytes = 1000;

var
  Store: TTodoStore;

function IdOf(Request: THttpRequest): Int64;
begin
  Result := StrToInt64Def(Request.Params['id'], 0);
end;

{ The request's object, once its members have been checked. }
function ChangesOf(Request: THttpRequest; NeedsTitle: Boolean): TJSONObject;
var
  Title, Done: TJSONData;
begin
  Result := Request.JsonObject;
  Title := Result.Find('title');
  Done := Result.Find('done');
  if (NeedsTitle or (Title <> nil)) and (not (Title is TJSONString) or (Trim(Title.AsString) = '') or
    (Length(Title.AsString) > MaxTitleBytes)) then
    raise EHttpError.Create(400, Format('"title" must be a text of 1 to %d bytes', [MaxTitleBytes]));
  if (Done <> nil) and not (Done is TJSONBoolean) then
    raise EHttpError.Create(400, '"done" must be true or false');
end;

procedure ShowPage(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Header('Content-Type', 'text/html; charset=utf-8').Send(Page);
end;

procedure ListTodos(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Store.All);
end;

procedure ShowTodo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Store.Get(IdOf(Request)));
end;

procedure AddTodo(Request: THttpRequest; Response: THttpResponse);
var
  Added: TJSONObject;
begin
  Added := Store.Add(ChangesOf(Request, True));
  Response.Status(201).Header('Location', '/todos/' + Added.Strings['id']).SendJson(Added);
end;

procedure ChangeTodo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Store.Change(IdOf(Request), ChangesOf(Request, False)));
end;

procedure DeleteTodo(Request: THttpRequest; Response: THttpResponse);
begin
  Store.Delete(IdOf(Request));
  Response.Status(204);
end;

begin
  if not DirectoryExists(DataFolder) then
  begin
    WriteLn(StdErr, 'The list is kept in memory only. To keep it, run with -v FOLDER:', DataFolder);
    CreateDir(DataFolder);
  end;
  try
    Store := TTodoStore.Create(DataFolder);
  except
    on Error: EStreamError do
    begin
      WriteLn(StdErr, Error.Message);
      Halt(1);
    end;
  end;
  Http.Get('/', @ShowPage);
  Http.Get('/todos', @ListTodos);
  Http.Post('/todos', @AddTodo);
  Http.Get('/todos/:id', @ShowTodo);
  Http.Patch('/todos/:id', @ChangeTodo);
  Http.Delete('/todos/:id', @DeleteTodo);
  Http.Health;
  Http.Metrics;
  Http.Listen(80);
end.
