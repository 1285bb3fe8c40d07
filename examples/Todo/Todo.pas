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

procedure ExplainFullDisk(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
begin
  try
    Next;
  except
    on Error: EWriteError do
      Response.Status(507).Send('The change could not be saved: ' + Error.Message);
  end;
end;

procedure ShowPage(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Header('Content-Type', 'text/html; charset=utf-8').Send(Page);
end;

{ A few at a time: the list may be too long to copy, and a slow client must not keep others from it.
  After Flush, SendJson adds to the body. }
procedure ListTodos(Request: THttpRequest; Response: THttpResponse);
const
  Few = 32;
var
  Items: TItems;
  Item: TItem;
  Separator: string = '';
begin
  Items := Store.After(Low(Int64), Few);
  Response.Header('Content-Type', 'application/json').Write('[');
  Response.Flush;
  while Items <> nil do
  begin
    for Item in Items do
    begin
      Response.Write(Separator);
      Response.SendJson(Item.ToJson);
      Separator := ',';
    end;
    Items := Store.After(Items[High(Items)].Id, Few);
  end;
  Response.Write(']');
end;

procedure ShowTodo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Store.Get(IdOf(Request)).ToJson);
end;

procedure AddTodo(Request: THttpRequest; Response: THttpResponse);
var
  Added: TItem;
begin
  Added := Store.Add(ChangesOf(Request, True));
  Response.Status(201).Header('Location', '/todos/' + IntToStr(Added.Id)).SendJson(Added.ToJson);
end;

procedure ChangeTodo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Store.Change(IdOf(Request), ChangesOf(Request, False)).ToJson);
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
    on Error: Exception do
    begin
      WriteLn(StdErr, Error.Message);
      Halt(1);
    end;
  end;
  Http.Use(@ExplainFullDisk);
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
