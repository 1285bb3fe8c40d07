{ Both sides of TLS, and Anoa.Crypto, with the files that conftest.py puts in /tls. HTTP is on 80, HTTPS on 443; 444
  requires a client's certificate, 445 accepts one, 446 isolates requests, 447 has little time for a handshake, and 448
  has the certificate that is renewed. Echo is on 7, isolated connections on 8, and a Redis server on 6379. With
  an argument only 7, 80 and 443 open. A second says how many KiB to leave free. }
program TlsProbe;

uses
  SysUtils, FpHttpClient, OpenSslSockets, SSockets, Anoa.Cores, Anoa.Crypto, Anoa.Guest, Anoa.Http, Anoa.Redis,
  Anoa.Redis.Server, Anoa.Service, Anoa.Tls, Services.Tls.Server;

type
  TEcho = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TLottery = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TProtocolTeller = class(TRedisService)
    procedure OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
      Replies: TRedisReplies); override;
  end;

  { Its connections are read by the handler that has made them. }
  TCaller = class(TEcho)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TFetcher = class(TFPHTTPClient)
  public
    Mode: string;
    procedure MakeHandler(Sender: TObject; const UseSsl: Boolean; out Handler: TSocketHandler);
    procedure Judge(Sender: TObject; var Allow: Boolean);
  end;

var
  Callers: TService;

procedure TEcho.OnReceive(Connection: TConnection);
begin
  Connection.Write(Connection.ReadAll);
end;

procedure TLottery.OnStart;
begin
  IsolateConnections;
end;

procedure TLottery.OnReceive(Connection: TConnection);
begin
  Connection.Consume(Connection.Available);
  Connection.Write(Connection.Tls.Version + ' ' + ToHex(RandomBytes(16)));
  Connection.Close;
end;

procedure TProtocolTeller.OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
  Replies: TRedisReplies);
var
  Index: Integer;
begin
  for Index := 0 to High(Commands) do
    Replies.Bulk(Connection.Tls.Protocol + Commands[Index].Arguments[1].ToString);
end;

procedure TCaller.OnReceive(Connection: TConnection);
begin
end;

procedure TFetcher.Judge(Sender: TObject; var Allow: Boolean);
begin
  if Mode <> 'watch' then
    Allow := Mode = 'allow';
end;

procedure TFetcher.MakeHandler(Sender: TObject; const UseSsl: Boolean; out Handler: TSocketHandler);
begin
  Handler := TOpenSSLSocketHandler.Create;
  if Mode.StartsWith('/') then
    TOpenSSLSocketHandler(Handler).CertificateData.CertCA.FileName := Mode
  else if Mode <> 'own' then
    TOpenSSLSocketHandler(Handler).OnVerifyCertificate := @Judge;
end;

procedure TellFailures(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
begin
  try
    Next;
  except
    on Failure: Exception do
      if Failure is EOutOfMemory then
        raise
      else
        Response.Send(Failure.ClassName + ': ' + Failure.Message);
  end;
end;

procedure TellSession(Request: THttpRequest; Response: THttpResponse);
var
  Tls: TTlsSession;
begin
  Tls := Request.Tls;
  Response.Send(string.Join('|', [IntToStr(CurrentCore), BoolToStr(Tls.Active, True), BoolToStr(Tls.Resumed, True),
    Tls.Version, Tls.Cipher, Tls.ServerName, Tls.Protocol, Tls.PeerSubject, Tls.PeerFingerprint,
    string.Join(' ', Tls.PeerNames)]));
end;

procedure Echo(Request: THttpRequest; Response: THttpResponse);
begin
  Sleep(StrToIntDef(Request.Query['wait'], 0));
  Response.Send(Request.Body);
end;

procedure Stream(Request: THttpRequest; Response: THttpResponse);
var
  Piece: Integer;
begin
  for Piece := 1 to StrToInt(Request.Query['pieces']) do
    if Response.Connected then
      Response.Write(StringOfChar(Chr(Piece and $FF), 10000));
end;

procedure Events(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendEvent('first');
  while Response.Connected and not ShutdownRequested do
    Sleep(20);
  Response.SendEvent('last');
end;

procedure TellMemory(Request: THttpRequest; Response: THttpResponse);
var
  Core: Integer;
  Heap: Int64 = 0;
begin
  for Core := 0 to CoreCount - 1 do
    Inc(Heap, CoreUsage(Core).HeapBytes);
  Response.Send(Format('%d %d', [Heap, EvictedClients]));
end;

procedure Load(Request: THttpRequest; Response: THttpResponse);
var
  Tls: TTlsServer;
begin
  Tls := LoadCertificate(Request.Query['certificate'], Request.Query['key']);
  if Request.Query['clients'] <> '' then
    Tls.RequireClientCertificate(Request.Query['clients']);
  Response.Send('loaded');
end;

procedure SetKeyLife(Request: THttpRequest; Response: THttpResponse);
begin
  TicketKeyLifeNs := StrToInt64(Request.Query['seconds']) * 1000000000;
end;

procedure Trust(Request: THttpRequest; Response: THttpResponse);
begin
  TrustRoots(Request.Query['roots']);
  Response.Send('trusted');
end;

procedure Fetch(Request: THttpRequest; Response: THttpResponse);
var
  Fetcher: TFetcher;
begin
  Fetcher := TFetcher.Create(nil);
  try
    Fetcher.Mode := Request.Query['mode'];
    Fetcher.IOTimeout := StrToIntDef(Request.Query['timeout'], 0);
    if Fetcher.Mode <> '' then
      Fetcher.OnGetSocketHandler := @Fetcher.MakeHandler;
    Response.Send(Fetcher.Get('https://' + Request.Query['host'] + ':' + Request.Query['port'] + '/'));
  finally
    Fetcher.Free;
  end;
end;

procedure Connect(Request: THttpRequest; Response: THttpResponse);
var
  Connection: TConnection;
begin
  Connection := ConnectTls(Callers.Local, Request.Query['host'], StrToInt(Request.Query['port']),
    StrToIntDef(Request.Query['timeout'], 30000));
  Connection.KeepOpen := True;
  Connection.Write('GET / HTTP/1.0'#13#10#13#10);
  if Connection.WaitForData(0) then
  begin
    Response.Send(Connection.Tls.PeerSubject + ' ' + Connection.ReadAll);
    Connection.Close;
  end
  else
    Response.Send(BoolToStr(Connection.Connected, 'finished', 'reset'));
end;

procedure AskRedis(Request: THttpRequest; Response: THttpResponse);
var
  Redis: TRedis;
begin
  Redis := TRedis.Create('rediss://' + Request.Query['host'] + ':' + Request.Query['port'], 30000);
  try
    Redis.Call(['SET', 'key', Request.Body]);
    Response.Send(Redis.Call(['GET', 'key']).Text + Redis.Call(['CLIENT', 'ID']).Text + ' '
      + Redis.Call(['CLIENT', 'ID']).Text);
  finally
    Redis.Free;
  end;
end;

procedure Digest(Request: THttpRequest; Response: THttpResponse);
var
  Key, Data: string;
begin
  Key := Request.Query['key'];
  Data := Request.Body;
  Response.Send(ToHex(Sha256(Data) + Sha384(Data) + Sha512(Data) + HmacSha256(Key, Data) + HmacSha384(Key, Data)
    + HmacSha512(Key, Data)) + ' ' + BoolToStr(SameSecret(Key, Data), True));
end;

procedure Draw(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(ToHex(RandomBytes(StrToInt(Request.Query['count']))));
end;

procedure Password(Request: THttpRequest; Response: THttpResponse);
begin
  if Request.Query['hash'] <> '' then
    Response.Send(BoolToStr(VerifyPassword(Request.Body, Request.Query['hash']), True))
  else if Request.Query['cost'] <> '' then
    Response.Send(HashPassword(Request.Body, StrToInt(Request.Query['cost'])))
  else
    Response.Send(HashPassword(Request.Body));
end;

procedure AddRoutes(Server: THttpServer);
begin
  Server.Health;
  Server.Use(@TellFailures);
  Server.Get('/session', @TellSession);
  Server.Post('/echo', @Echo);
  Server.Get('/stream', @Stream);
  Server.Get('/events', @Events);
  Server.Get('/memory', @TellMemory);
  Server.Post('/load', @Load);
  Server.Post('/key-life', @SetKeyLife);
  Server.Post('/trust', @Trust);
  Server.Post('/fetch', @Fetch);
  Server.Post('/connect', @Connect);
  Server.Post('/redis', @AskRedis);
  Server.Post('/digest', @Digest);
  Server.Post('/random', @Draw);
  Server.Post('/password', @Password);
end;

function Named(const Name: string): TTlsServer;
begin
  Result := LoadCertificate('/tls/' + Name + '.pem', '/tls/' + Name + '.key');
end;

procedure StartOthers(Tls: TTlsServer);
var
  Isolated: THttpServer;
  Hasty: TTlsServer;
  Name: string;
begin
  for Name in TStringArray.Create('wildcard', 'exact', 'exact-rsa') do
    Tls.AddCertificate('/tls/' + Name + '.pem', '/tls/' + Name + '.key');
  UseClientCertificate('/tls/client.pem', '/tls/client.key');
  Isolated := THttpServer.Create;
  AddRoutes(Isolated);
  Isolated.IsolateRequests(60000);
  Isolated.Start(446, Named('server').AcceptClientCertificate('/tls/root.pem'));
  Tls.Start(8, StartService(TLottery, 0));
  Http.Start(444, Named('server').RequireClientCertificate('/tls/root.pem'));
  Http.Start(445, Named('server').AcceptClientCertificate('/tls/root.pem'));
  Hasty := Named('server');
  Hasty.HandshakeTimeoutMs := 100;
  Http.Start(447, Hasty);
  Http.Start(448, Named('renewed'));
  Tls.Start(6379, StartService(TProtocolTeller, 0), ['resp3', 'resp2']);
  Callers := StartService(TCaller, 0);
end;

var
  Tls: TTlsServer;

begin
  AddRoutes(Http);
  Tls := Named('server');
  if ParamCount = 0 then
    StartOthers(Tls);
  Tls.Start(7, StartService(TEcho, 0));
  Http.Start(80);
  if ParamCount > 1 then
    GetMem(FreeMemoryBytes - 1024 * StrToInt(ParamStr(2)));
  Http.Listen(443, Tls);
end.
