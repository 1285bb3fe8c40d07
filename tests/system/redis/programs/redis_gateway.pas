{ Sends the body of a POST to REDIS_URL as a pipeline, from the core that the path names: a command a line, words parted
  by spaces. It answers with a line for each reply. With an argument, requests are isolated. }
program RedisGateway;

{$mode objfpc}{$H+}{$modeswitch nestedprocvars}

uses
  SysUtils, Anoa.Cores, Anoa.Http, Anoa.Redis;

const
  ConnectionsPerCore = 4;

var
  Redis: TRedis;

function Described(const Reply: TRedisReply): string;
var
  Item: TRedisReply;
begin
  Result := Reply.Text;
  for Item in Reply.Items do
    Result := Trim(Result + ' ' + Described(Item));
end;

procedure Relay(Request: THttpRequest; Response: THttpResponse);
var
  Commands: array of TStringArray = nil;
  Replies: TRedisReplyArray = nil;
  Reply: TRedisReply;
  Line: string;

  procedure Send;
  begin
    Replies := Redis.Pipeline(Commands);
  end;

begin
  for Line in Request.Body.Split([#10]) do
    Insert(Line.Split([' ']), Commands, Length(Commands));
  try
    if CoreCount = 1 then
      Send
    else
      CallOn(StrToInt(Request.Params['core']), @Send);
  except
    on Error: ERedisConnectionError do
      Response.Write('failed: ' + Error.Message);
  end;
  for Reply in Replies do
    Response.Write(Described(Reply) + #10);
end;

procedure HoldAConnection(Key: Pointer);
begin
  Redis.Call(['BLPOP', PChar(Key), '0']);
end;

{ At the snapshot, one connection is idle and all others are out. }
procedure UseBeforeTheSnapshot;
var
  Index: Integer;
begin
  for Index := 2 to ConnectionsPerCore do
    Spawn(0, @HoldAConnection, PChar('never'));
  repeat
  until Redis.Call(['INFO', 'clients']).Text.Contains(Format('blocked_clients:%d', [ConnectionsPerCore - 1]));
end;

begin
  Redis := TRedis.Create(GetEnvironmentVariable('REDIS_URL'), StrToInt(GetEnvironmentVariable('TIMEOUT_MS')),
    ConnectionsPerCore);
  Http.Post('/:core', @Relay);
  if ParamCount > 0 then
  begin
    UseBeforeTheSnapshot;
    Http.IsolateRequests(60000);
  end;
  Http.Listen(80);
end.
