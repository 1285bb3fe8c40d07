{ A service whose routes use up memory, threads and time. Port 81 speaks a protocol of lines, and port 82 is a
  stock socket that writes without end. }
program Loaded;

uses
  SysUtils, Sockets, Anoa.Cores, Anoa.Guest, Anoa.Http, Anoa.Json, Anoa.Service;

type
  TLines = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

var
  Hoard: PPointer;
  Ticks: THttpCounter;

function Setting(const Name: string; Default: Integer): Integer;
begin
  Result := StrToIntDef(GetEnvironmentVariable(Name), Default);
end;

function Number(Request: THttpRequest): Integer;
begin
  Result := StrToInt(Request.Params['n']);
end;

procedure TLines.OnReceive(Connection: TConnection);
var
  Line: string;
begin
  if Connection.ReadLine(Line) then
    case Line of
      'await': Connection.WaitForData(0);
      'flood': Connection.Write(StringOfChar('z', 200000));
    else
      Connection.Write(Line + #10);
    end;
end;

procedure Flood(Client: Pointer);
var
  Bytes: array[1..1000] of Byte;
begin
  FillChar(Bytes, SizeOf(Bytes), 0);
  while FpSend(PtrInt(Client), @Bytes, SizeOf(Bytes), 0) > 0 do
    ;
  CloseSocket(PtrInt(Client));
end;

procedure ServeSocket(Unused: Pointer);
var
  Listener, Client: TSocket;
  Address: TInetSockAddr;
begin
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_port := HToNs(82);
  Listener := FpSocket(AF_INET, SOCK_STREAM, 0);
  if (FpBind(Listener, @Address, SizeOf(Address)) <> 0) or (FpListen(Listener, 100) <> 0) then
    Halt(1);
  repeat
    Client := FpAccept(Listener, nil, nil);
    if Client >= 0 then
      Spawn(CurrentCore, @Flood, Pointer(PtrInt(Client)));
  until False;
end;

procedure Tick;
begin
  Ticks.Add;
end;

procedure Say(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Request.Params['text']);
end;

procedure Echo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Request.Body);
end;

procedure EchoJson(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Request.Json);
end;

procedure Whole(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(StringOfChar('x', Number(Request) * 1024));
end;

procedure Stream(Request: THttpRequest; Response: THttpResponse);
var
  Index: Integer;
begin
  for Index := 1 to Number(Request) do
    if Response.Connected then
      Response.Write(StringOfChar('x', 1024));
end;

procedure Endless(Request: THttpRequest; Response: THttpResponse);
begin
  repeat
    Response.Write(StringOfChar('x', 1024));
  until False;
end;

procedure Events(Request: THttpRequest; Response: THttpResponse);
begin
  while Response.Connected do
  begin
    Response.SendEvent('tick');
    Sleep(Number(Request));
  end;
end;

procedure Wait(Request: THttpRequest; Response: THttpResponse);
begin
  Sleep(Number(Request));
  Response.Send('woke');
end;

procedure Compute(Milliseconds: QWord);
var
  Finish: QWord;
begin
  Finish := GetTickCount64 + Milliseconds;
  while GetTickCount64 < Finish do
    ;
end;

procedure Work(Request: THttpRequest; Response: THttpResponse);
begin
  Compute(Number(Request));
  Response.Send('done');
end;

procedure CostlyEvents(Request: THttpRequest; Response: THttpResponse);
begin
  while Response.Connected do
  begin
    Response.SendEvent('tick');
    Sleep(50);
    Compute(Number(Request));
  end;
end;

procedure Fill(Request: THttpRequest; Response: THttpResponse);
var
  Block: PPointer;
begin
  repeat
    Block := GetMem(200);
    Block^ := Hoard;
    Hoard := Block;
  until False;
end;

procedure Empty(Request: THttpRequest; Response: THttpResponse);
var
  Block: PPointer;
begin
  while Hoard <> nil do
  begin
    Block := Hoard;
    Hoard := Block^;
    FreeMem(Block);
  end;
end;

procedure DropCaches(Request: THttpRequest; Response: THttpResponse);
begin
  ReportShortage;
  Sleep(250);
end;

procedure Delay(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
begin
  if Request.Target = '/metrics?slowly' then
    Sleep(2000);
  Next;
end;

procedure SlowHealth(Request: THttpRequest; Response: THttpResponse);
begin
  Sleep(StrToIntDef(Request.Query['ms'], 0));
  Response.Send('mine');
end;

begin
  Http.Get('/say/:text', @Say);
  Http.Post('/echo', @Echo);
  Http.Post('/json', @EchoJson);
  Http.Get('/whole/:n', @Whole);
  Http.Get('/stream/:n', @Stream);
  Http.Get('/endless', @Endless);
  Http.Get('/events/:n', @Events);
  Http.Get('/wait/:n', @Wait);
  Http.Get('/work/:n', @Work);
  Http.Get('/costly/:n', @CostlyEvents);
  Http.Get('/fill', @Fill);
  Http.Get('/empty', @Empty);
  Http.Get('/drop-caches', @DropCaches);
  if DirectoryExists('/www') then
    Http.Files('/files', '/www');
  if Setting('OWN_HEALTH', 0) = 1 then
    Http.Get('/healthz', @SlowHealth)
  else
    Http.Health;
  Http.Metrics;
  Http.Use('/metrics', @Delay);
  Http.Limits.MaxConnections := Setting('MAX_CONNECTIONS', Http.Limits.MaxConnections);
  Http.Limits.HeaderTimeoutMs := Setting('TIMEOUT_MS', 600000);
  Http.Limits.BodyTimeoutMs := Http.Limits.HeaderTimeoutMs;
  Http.Limits.IdleTimeoutMs := Http.Limits.HeaderTimeoutMs;
  if Setting('ISOLATE', 0) = 1 then
    Http.IsolateRequests(60000);
  Ticks := Http.Counter('ticks_total', 'Calls of a timer.');
  TServiceTimer.Create(@Tick).Every(200);
  StartService(TLines, 81);
  if Setting('SOCKET', 0) = 1 then
    Spawn(0, @ServeSocket);
  Http.Listen(80);
end.
