{ Uses all of Anoa.Http for the system tests. Port 80 has the default limits, and port 81 tight ones. }
program Http_Server;

uses
  SysUtils, fphttpclient, fpjson, Anoa.Cores, Anoa.Http, Anoa.Json, Anoa.Service;

type
  TGreeter = class
    Greeting: string;
    procedure Greet(Request: THttpRequest; Response: THttpResponse);
    procedure Stamp(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
  end;

  TShouter = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

var
  Orders, Sleepers, Streams, Produced: THttpCounter;
  Awake: Boolean;

threadvar
  Mine: Int64;

procedure TGreeter.Greet(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Greeting + Request.Items['user']);
end;

procedure TGreeter.Stamp(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
begin
  Response.Header('X-Before', Greeting);
  Next;
  Response.Header('X-After', IntToStr(Response.StatusCode));
end;

procedure TShouter.OnReceive(Connection: TConnection);
begin
  Connection.Write(UpperCase(Connection.ReadAll));
end;

procedure Guard(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
begin
  if Request.Headers['Authorization'] = '' then
  begin
    Response.Header('WWW-Authenticate', 'Bearer');
    raise EHttpError.Create(401, 'Who are you?');
  end;
  Request.Items['user'] := Request.Headers['Authorization'];
  Next;
end;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('Hello' + Request.Items['user']);
end;

procedure Inspect(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(TJSONObject.Create(['method', Request.Method, 'target', Request.Target, 'path', Request.Path,
    'id', Request.Params['id'], 'rest', Request.Params['*'], 'q', Request.Query['q'], 'host', Request.Headers['host'],
    'x', Request.Headers['X-Test'], 'cookie', Request.Cookies['c'], 'form', Request.Form['f'],
    'address', Request.RemoteAddress]));
end;

procedure Echo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Request.Body);
end;

{ Uses parts of the request without cloning them, twice and within each other, and then alters what it built. }
function Borrowing(Source: TJSONObject): TJSONObject;
var
  Index: Integer;
begin
  Result := TJSONObject.Create(['gone', 0, 'a name longer than the room that is made for it', Source['part']]);
  for Index := 0 to 39 do
    Result.Add(IntToStr(Index), Source['part'].Items[0]);
  Result.Delete('gone');
  Result.Add('all', TJSONArray.Create([Source, Result.IndexOfName('39')]));
end;

procedure EchoJson(Request: THttpRequest; Response: THttpResponse);
begin
  case Request.Params['how'] of
    'same': Response.SendJson(Request.Json);
    'part': Response.SendJson(Request.JsonObject.Find('part'));
    'wrapped': Response.SendJson(TJSONArray.Create([Request.Json, 19.99]));
    'borrowed': Response.SendJson(Borrowing(Request.JsonObject));
    'kinds': Response.SendJson(TJSONObject.Create([UnicodeString('all'), TJSONArray.Create([-1, High(Int64),
      High(QWord), 0.1, Currency(2.5), False, nil, 'c', Request.Body, TJSONObject.Create, TJSONArray.Create([])])]));
    'twice': Response.SendJson(TJSONObject.Create(['name', 1, 'name', 2]));
    'stock': Response.Send(GetJSON(Request.Body).AsJSON);
  end;
end;

procedure Answer(Request: THttpRequest; Response: THttpResponse);
begin
  if Request.Query['name'] <> '' then
    Response.Header(Request.Query['name'], Request.Query['value']);
  Response.Status(StrToInt(Request.Params['status'])).Send('body');
end;

procedure Go(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Redirect(Request.Query['to']);
end;

procedure Fail(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Header('Content-Type', 'image/png').Write('lost');
  case Request.Params['how'] of
    'teapot': raise EHttpError.Create(418, 'Short and stout');
    'unnumbered': raise EHttpError.CreateFmt('Without a %s', ['status']);
    'nil': PInteger(Pointer(Request.Query['none']))^ := 1;
    'memory': GetMem(Int64(1) shl 36);
    'late': Response.Flush;
  end;
  raise Exception.Create('a secret reason');
end;

{ Sleeps until /wake. }
procedure Doze(Request: THttpRequest; Response: THttpResponse);
begin
  Mine := StrToInt(Request.Params['id']);
  Sleepers.Add;
  try
    while not Awake do
      Sleep(100);
    Response.Send(IntToStr(Mine) + ' ' + Request.Params['id']);
  finally
    Sleepers.Add(-1);
  end;
end;

procedure Wake(Request: THttpRequest; Response: THttpResponse);
begin
  Awake := True;
end;

procedure Nap(Request: THttpRequest; Response: THttpResponse);
begin
  Sleep(StrToInt(Request.Params['ms']));
  Response.Send('rested');
end;

procedure Pour(Request: THttpRequest; Response: THttpResponse);
var
  Index: Integer;
begin
  Streams.Add;
  for Index := 1 to StrToInt(Request.Params['count']) do
    if Response.Connected then
    begin
      Response.Write(StringOfChar(Chr(Index mod 251), 10000));
      Produced.Add(10000);
    end;
  Streams.Add(-1);
end;

procedure Large(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(StringOfChar('x', StrToInt(Request.Params['bytes'])));
end;

procedure Events(Request: THttpRequest; Response: THttpResponse);
begin
  Streams.Add;
  Response.SendEvent('one'#13#10'two'#13'three'#10, 'first'#10'data: forged', '7');
  while Response.Connected do
    Sleep(20);
  Response.SendEvent('bye');
  Streams.Add(-1);
end;

procedure Shout(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Upgrade('shout', TShouter, TObject.Create);
  if Request.Query['instead'] <> '' then
    Response.Status(StrToInt(Request.Query['instead']));
end;

procedure Relay(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(TFPHTTPClient.SimpleGet('http://127.0.0.1/nap/50'));
end;

procedure Order(Request: THttpRequest; Response: THttpResponse);
begin
  Orders.Add(2);
  Http.Counter('orders_total{kind="' + Request.Query['kind'] + '"}', '').Add;
  Response.Send(IntToStr(CurrentCore));
end;

var
  Greeter: TGreeter;
  Tight: THttpServer;
begin
  Greeter := TGreeter.Create;
  Greeter.Greeting := 'Hi ';
  Orders := Http.Counter('orders_total{kind="all"}', 'Orders'#10'taken.');
  Sleepers := Http.Gauge('sleepers', 'Handlers asleep.');
  Streams := Http.Gauge('streams', 'Streams running.');
  Produced := Http.Counter('produced_total', 'Bytes streamed.');
  Http.Use('/private', @Greeter.Stamp);
  Http.Use('/private', @Guard);
  Http.Use('/healthz', @Guard);
  Http.Get('/', @Hello);
  Http.Get('/private/greet', @Greeter.Greet);
  Http.Get('/inspect/:id/*', @Inspect);
  Http.Post('/inspect/:id/*', @Inspect);
  Http.Put('/inspect/:id/*', @Inspect);
  Http.Patch('/inspect/:id/*', @Inspect);
  Http.Delete('/inspect/:id/*', @Inspect);
  Http.Route('PURGE', '/inspect/:id/*', @Inspect);
  Http.Post('/echo', @Echo);
  Http.Post('/json/:how', @EchoJson);
  Http.Get('/answer/:status', @Answer);
  Http.Get('/go', @Go);
  Http.Get('/fail/:how', @Fail);
  Http.Get('/doze/:id', @Doze);
  Http.Get('/wake', @Wake);
  Http.Get('/nap/:ms', @Nap);
  Http.Get('/pour/:count', @Pour);
  Http.Get('/large/:bytes', @Large);
  Http.Get('/events', @Events);
  Http.Get('/shout', @Shout);
  Http.Get('/relay', @Relay);
  Http.Get('/order', @Order);
  Http.Health;
  Http.Metrics;
  Http.Cors('https://a.example, https://b.example', True);

  Tight := THttpServer.Create;
  Tight.Limits.MaxHeaderBytes := 200;
  Tight.Limits.MaxBodyBytes := 100;
  Tight.Limits.MaxJsonDepth := 2;
  Tight.Limits.HeaderTimeoutMs := 1500;
  Tight.Limits.BodyTimeoutMs := 1500;
  Tight.Limits.IdleTimeoutMs := 1500;
  Tight.Get('/', @Hello);
  Tight.Post('/json/:how', @EchoJson);
  Tight.Get('/nap/:ms', @Nap);
  Tight.Get('/pour/:count', @Pour);
  Tight.Cors;
  if ParamStr(1) = 'json' then
    Tight.AccessLog(JsonLog)
  else
    Tight.AccessLog;
  Tight.Start(81);
  Http.Listen(80);
  WriteLn('drained');
end.
