{ Anoa.Redis against the server at REDIS_URL, which needs a password and has database 3 chosen. }
program RedisClient;

{$mode objfpc}{$H+}{$assertions on}

uses
  SysUtils, Anoa.Cores, Anoa.Redis;

var
  Redis: TRedis;

function FailureOf(Client: TRedis; const Command: array of string): string;
begin
  Result := '';
  try
    Client.Call(Command);
  except
    on Error: ERedisError do
      Result := Error.ClassName + ': ' + Error.Message;
  end;
end;

procedure CheckReplies;
var
  Large: string;
  Reply: TRedisReply;
  Replies: TRedisReplyArray;
begin
  Large := StringOfChar(#255, 1000000) + #0#13#10'ü';
  Assert(Redis.Call(['SET', 'a b'#13#10, Large]).Text = 'OK');
  Reply := Redis.Call(['MGET', 'a b'#13#10, 'missing']);
  Assert((Reply.Kind = RedisArray) and (Length(Reply.Items) = 2));
  Assert((Reply.Items[0].Text = Large) and (Reply.Items[1].Kind = RedisNull));
  Replies := Redis.Pipeline([['MULTI'], ['DECRBY', 'n', '5000000000'], ['LPOP', 'n'], ['EXEC']]);
  Assert((Replies[3].Items[0].Number = -5000000000) and (Replies[3].Items[1].Kind = RedisError));
  Assert(Pos(' db=3 ', Redis.Call(['CLIENT', 'INFO']).Text) > 0);
end;

procedure CheckFailures;
const
  Nest = 'local t = {} for i = 1, 100 do t = {t} end return t';
var
  Other: TRedis;
begin
  Assert(FailureOf(Redis, ['LPOP', 'n']).StartsWith('ERedisError: WRONGTYPE'));
  Assert(FailureOf(Redis, ['multi']) = 'ERedisError: multi needs its EXEC in the same Pipeline');
  Assert(FailureOf(Redis, ['EVAL', Nest, '0']).EndsWith('nests more than 64 arrays'));
  Other := TRedis.Create(GetEnvironmentVariable('REDIS_URL').Replace('@', 'wrong@'));
  Assert(FailureOf(Other, ['PING']).Contains('WRONGPASS'));
  Other.Free;
  Other := TRedis.Create(GetEnvironmentVariable('REDIS_URL'), 1500, 1);
  Redis.Call(['CLIENT', 'PAUSE', '60000', 'WRITE']);
  Assert(FailureOf(Other, ['INCR', 'late']).EndsWith('no answer in time'));
  Redis.Call(['CLIENT', 'UNPAUSE']);
  Assert(Other.Call(['ECHO', 'its own reply']).Text = 'its own reply');
  Other.Free;
end;

procedure Count(Key: Pointer);
var
  Index: Integer;
begin
  for Index := 1 to 10 do
    Assert(Redis.Call(['INCR', IntToStr(PtrUInt(Key))]).Number = Index);
end;

procedure CheckSharing;
var
  Tasks: array[1..20] of TTask;
  Index: PtrInt;
begin
  for Index := 1 to High(Tasks) do
    Tasks[Index] := Spawn(Index mod CoreCount, @Count, Pointer(Index));
  for Index := 1 to High(Tasks) do
    Tasks[Index].Join;
  Assert(Redis.Call(['CLIENT', 'LIST']).Text.CountChar(#10) = 2 * CoreCount);
end;

begin
  Redis := TRedis.Create(GetEnvironmentVariable('REDIS_URL'), 60000, 2);
  CheckReplies;
  CheckSharing;
  CheckFailures;
  Redis.Free;
  WriteLn('finished');
end.
