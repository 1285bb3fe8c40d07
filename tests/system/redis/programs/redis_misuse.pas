{ Answers each command with an array that tells how bad strings and counts fared as replies. }
program Redis_Misuse;

uses
  SysUtils, Anoa.Redis.Server, Anoa.Service, ForgedStrings;

type
  TMisuser = class(TRedisService)
    procedure OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
      Replies: TRedisReplies); override;
  end;

procedure Attempt(Replies: TRedisReplies; const Call: string; const Bad: RawByteString);
begin
  case Call of
    'status': Replies.Status(Bad);
    'error': Replies.Error(Bad);
    'bulk': Replies.Bulk(Bad);
    'array': Replies.BeginArray(-2);
    'set': Replies.BeginSet(-1);
    'map': Replies.BeginMap(-1);
    'protocol': Replies.Protocol := 4;
    'float': Replies.Float(-1.5);
    'resp3':
      begin
        Replies.Protocol := 3;
        Replies.BeginArray(-1);
      end;
  end;
end;

procedure TMisuser.OnCommands(Connection: TConnection; const Commands: array of TRedisCommand; Replies: TRedisReplies);
var
  Command: TRedisCommand;
  Flaw: TFlaw;
begin
  for Command in Commands do
  begin
    { Its Data is its own, whatever the class that it descends from keeps for the connection. }
    Connection.Data := TObject.Create;
    Replies.BeginArray(Ord(High(TFlaw)) + 1);
    for Flaw in TFlaw do
      try
        Attempt(Replies, Command.Arguments[0].ToString, RawByteString(Forged(Flaw)));
      except
        on Failure: Exception do
          Replies.Status(Failure.ClassName);
      end;
  end;
end;

begin
  StartService(TMisuser, 6379);
  WaitForShutdown;
end.
