{ Large bodies in and out, beside a thread that counts its turns. With the argument `isolated`, each
  request has a sandbox. }
program Large_Bodies;

uses
  SysUtils, fpjson, Anoa.Cores, Anoa.Guest, Anoa.Http, Anoa.Json;

var
  Turns: TCounters;
  LongWaits: Int64;
  Hoard: Pointer;
  Prepared: TJSONData;

procedure Watch(Unused: Pointer);
var
  Before: Int64;
begin
  repeat
    Before := CoreUsage(0).BusyNs;
    Sleep(1);
    Turns.Add(0);
    Inc(LongWaits, Ord(CoreUsage(0).BusyNs - Before > 500000));
  until False;
end;

{ The waits during which the core worked. }
procedure TellLongWaits(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(LongWaits));
  LongWaits := 0;
end;

procedure CountTurns(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
var
  Before: Int64;
begin
  Before := Turns.Total(0);
  Next;
  if Request.Query['streamed'] = '' then
    Response.Header('X-Turns', IntToStr(Turns.Total(0) - Before));
end;

procedure Count(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(Request.Json.Count));
end;

procedure Echo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Request.Json);
end;

procedure Wrap(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(TJSONObject.Create(['first', Request.Json.Items[0]]));
  Request.Json.Clear;
end;

{ Says how much heap there is in use beside the body. }
procedure Weigh(Request: THttpRequest; Response: THttpResponse);
begin
  if Request.Query['read'] <> '' then
    Request.Json;
  Response.Status(StrToIntDef(Request.Query['status'], 200));
  Response.Send(IntToStr(CoreUsage(0).HeapBytes - Length(Request.Body)));
end;

procedure ReadForm(Request: THttpRequest; Response: THttpResponse);
var
  Index, Total: Integer;
begin
  Total := 0;
  for Index := 1 to StrToInt(Request.Query['count']) do
    Inc(Total, Length(Request.Form['k' + IntToStr(Index)]));
  Response.Send(IntToStr(Total));
end;

{ Gives way, as a program's own long work should. }
procedure Prepare(Request: THttpRequest; Response: THttpResponse);
var
  Index: Integer;
begin
  Prepared := TJSONArray.Create;
  for Index := 1 to StrToInt(Request.Params['count']) do
  begin
    TJSONArray(Prepared).Add(TJSONData(TJSONObject.Create(['id', Index, 'share', Index / 8])));
    if Index mod 100 = 0 then
      Yield;
  end;
end;

procedure SendPrepared(Request: THttpRequest; Response: THttpResponse);
begin
  if Request.Body <> '' then
    TJSONArray(Prepared).Add(Request.Json.Items[0]);
  if Request.Query['streamed'] <> '' then
    Response.Flush;
  Response.SendJson(Prepared);
  case Request.Query['then'] of
    'clear': Request.Json.Clear;
    'send': Response.Send('instead');
    'write': Response.Write(' and more');
    'json': Response.SendJson(TJSONArray.Create([1]));
    'raise': raise EHttpError.Create(409, 'instead');
    'free': Prepared.Free;
  end;
end;

procedure LeaveFree(Request: THttpRequest; Response: THttpResponse);
begin
  ReAllocMem(Hoard, 0);
  if Request.Query['bytes'] <> '' then
    Hoard := GetMem(FreeMemoryBytes - StrToInt(Request.Query['bytes']));
end;

procedure ReadValues(Request: THttpRequest; Response: THttpResponse);
var
  Index: Integer;
  Name: string;
begin
  for Index := 1 to 90 do
  begin
    Name := 'k' + IntToStr(Index);
    Response.Write(Request.Headers[Name] + Request.Query[Name] + Request.Cookies[Name] + ',');
  end;
end;

procedure MakeSeries(Request: THttpRequest; Response: THttpResponse);
var
  Index: Integer;
begin
  for Index := 1 to StrToInt(Request.Params['count']) do
  begin
    Http.Counter(Format('made_%d{number="%d"}', [Index mod 100, Index]), 'Made.').Add;
    if Index mod 100 = 0 then
      Yield;
  end;
end;

var
  Index: Integer;
begin
  Turns := TCounters.Create(1);
  Spawn(0, @Watch);
  Http.Use(@CountTurns);
  Http.Get('/long-waits', @TellLongWaits);
  Http.Post('/count', @Count);
  Http.Post('/echo', @Echo);
  Http.Post('/wrap', @Wrap);
  for Index := 1 to 4 do
    Http.Post('/weigh/' + IntToStr(Index), @Weigh);
  Http.Get('/values', @ReadValues);
  Http.Post('/form', @ReadForm);
  Http.Post('/prepare/:count', @Prepare);
  Http.Post('/prepared', @SendPrepared);
  Http.Post('/leave-free', @LeaveFree);
  Http.Post('/series/:count', @MakeSeries);
  Http.Health;
  Http.Metrics;
  if ParamStr(1) = 'isolated' then
    Http.IsolateRequests(100000);
  Http.Listen(80);
end.
