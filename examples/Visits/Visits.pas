{ Counts visits to pages in a Redis server, for clients that know a token.

    ./builder.py -r Visits -e TOKEN=secret -e REDIS_URL=redis://host.docker.internal:6379
    curl -X POST -H 'Authorization: Bearer secret' http://127.0.0.1:8080/visits/home }
program Visits;

{$mode objfpc}{$H+}

uses
  SysUtils, fpjson, Anoa.Http, Anoa.Json, Anoa.Redis;

var
  Token: string;
  Redis: TRedis;

{ Takes as long wherever the first difference lies, so that the time tells nothing of the token. }
function IsToken(const Offered: string): Boolean;
var
  Index, Differences: Integer;
begin
  Differences := Ord(Length(Offered) <> Length(Token));
  for Index := 1 to Length(Offered) do
    Differences := Differences or (Ord(Offered[Index]) xor Ord(Token[1 + (Index - 1) mod Length(Token)]));
  Result := Differences = 0;
end;

procedure RequireToken(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
const
  Scheme = 'Bearer ';
var
  Authorization: string;
begin
  Authorization := Request.Headers['Authorization'];
  if Authorization.StartsWith(Scheme, True) and IsToken(Authorization.Substring(Length(Scheme)).Trim) then
    Next
  else
    Response.Status(401).Header('WWW-Authenticate', 'Bearer').Send('A valid token is needed');
end;

procedure SendCount(const Command: string; Request: THttpRequest; Response: THttpResponse);
var
  Page: string;
  Count: Int64;
begin
  Page := Request.Params['page'];
  try
    Count := StrToInt64Def(Redis.Call([Command, 'visits:' + Page]).Text, 0);
  except
    on Error: ERedisConnectionError do
    begin
      WriteLn(StdErr, Error.Message);
      raise EHttpError.Create(503, 'The counts cannot be reached');
    end;
  end;
  Response.SendJson(TJSONObject.Create(['page', Page, 'visits', Count]));
end;

procedure ShowVisits(Request: THttpRequest; Response: THttpResponse);
begin
  SendCount('GET', Request, Response);
end;

procedure AddVisit(Request: THttpRequest; Response: THttpResponse);
begin
  SendCount('INCR', Request, Response);
end;

function Setting(const Name, Fallback: string): string;
begin
  Result := GetEnvironmentVariable(Name);
  if Result = '' then
    Result := Fallback;
end;

begin
  Token := Setting('TOKEN', '');
  if Token = '' then
  begin
    WriteLn(StdErr, 'Visits needs a token for its clients: run it with -e TOKEN=...');
    Halt(2);
  end;
  Redis := TRedis.Create(Setting('REDIS_URL', 'host.docker.internal'));
  Http.Health;
  Http.Use('/visits', @RequireToken);
  Http.Get('/visits/:page', @ShowVisits);
  Http.Post('/visits/:page', @AddVisit);
  Http.Listen(80);
  Redis.Free;
end.
