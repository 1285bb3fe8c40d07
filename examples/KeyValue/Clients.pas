{ What the server remembers of a connection, and the commands by which a client introduces itself. }
unit Clients;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Redis.Server, Transactions;

type
  TClient = class
  strict private
    FId: Int64;
    FName: string;
    function TrySetName(const Name: TRedisArgument; Replies: TRedisReplies): Boolean;
    procedure DescribeServer(Replies: TRedisReplies);
  public
    Protocol: Integer;
    { Nil outside MULTI. }
    Transaction: TTransaction;
    constructor Create;
    destructor Destroy; override;
    procedure AnswerHello(const Command: TRedisCommand; Replies: TRedisReplies);
    procedure AnswerClient(const Command: TRedisCommand; Replies: TRedisReplies);
  end;

implementation

uses
  SysUtils, Commands;

var
  LastId: Int64;

constructor TClient.Create;
begin
  FId := InterlockedIncrement64(LastId);
  Protocol := 2;
end;

destructor TClient.Destroy;
begin
  Transaction.Free;
  inherited Destroy;
end;

{ It replies only if it fails. }
function TClient.TrySetName(const Name: TRedisArgument; Replies: TRedisReplies): Boolean;
const
  MaxNameSize = 1024;
var
  Index: SizeInt = 0;
begin
  while (Index < Name.Size) and (Name.Data[Index] in ['!'..'~']) do
    Inc(Index);
  Result := (Index = Name.Size) and (Name.Size <= MaxNameSize);
  if Result then
    FName := Name.ToString
  else if Index < Name.Size then
    Replies.Error('ERR Client names cannot contain spaces, newlines or special characters.')
  else
    Replies.Error(Format('ERR Client names cannot be longer than %d bytes.', [MaxNameSize]));
end;

{ Clients choose their commands by the name and version, so these are of the Redis whose answers it gives. }
procedure TClient.DescribeServer(Replies: TRedisReplies);

  procedure Give(const Name, Value: string);
  begin
    Replies.Bulk(Name);
    Replies.Bulk(Value);
  end;

begin
  Replies.BeginMap(7);
  Give('server', 'redis');
  Give('version', '7.0.0');
  Replies.Bulk('proto');
  Replies.Number(Protocol);
  Replies.Bulk('id');
  Replies.Number(FId);
  Give('mode', 'standalone');
  Give('role', 'master');
  Replies.Bulk('modules');
  Replies.BeginArray(0);
end;

{ HELLO [version [AUTH user password] [SETNAME name]]. As in a Redis without a login, any password suits "default". }
procedure TClient.AnswerHello(const Command: TRedisCommand; Replies: TRedisReplies);
var
  Version: Int64;
  Option, Limit: PRedisArgument;
  User: PRedisArgument = nil;
  Name: PRedisArgument = nil;
begin
  Version := Protocol;
  Option := Command.Arguments + 2;
  Limit := Command.Arguments + Command.Count;
  while Option < Limit do
    if IsWord(Option^, 'auth') and (Option + 2 < Limit) then
    begin
      User := Option + 1;
      Inc(Option, 3);
    end
    else if IsWord(Option^, 'setname') and (Option + 1 < Limit) then
    begin
      Name := Option + 1;
      Inc(Option, 2);
    end
    else
      Break;
  if (Command.Count > 1) and not Command.Arguments[1].TryToInt64(Version) then
    Replies.Error('ERR Protocol version is not an integer or out of range')
  else if (Version < 2) or (Version > 3) then
    Replies.Error('NOPROTO unsupported protocol version')
  else if Option < Limit then
    Replies.Error('ERR Syntax error in HELLO option ' + Quoted(Option^))
  else if (User <> nil) and (User^.ToString <> 'default') then
    Replies.Error('WRONGPASS invalid username-password pair or user is disabled.')
  else if (Name = nil) or TrySetName(Name^, Replies) then
  begin
    Protocol := Version;
    Replies.Protocol := Protocol;
    DescribeServer(Replies);
  end;
end;

procedure TClient.AnswerClient(const Command: TRedisCommand; Replies: TRedisReplies);
begin
  if IsWord(Command.Arguments[1], 'id') and (Command.Count = 2) then
    Replies.Number(FId)
  else if IsWord(Command.Arguments[1], 'getname') and (Command.Count = 2) then
    if FName = '' then
      Replies.Null
    else
      Replies.Bulk(FName)
  else if not IsWord(Command.Arguments[1], 'setname') or (Command.Count <> 3) then
    Replies.Error('ERR unknown subcommand: CLIENT has only ID, GETNAME and SETNAME name here')
  else if TrySetName(Command.Arguments[2], Replies) then
    Replies.Status('OK');
end;

end.
