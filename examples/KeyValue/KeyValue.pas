{ A key-value store that speaks the Redis protocol. Each core owns a share of the keys, so only a transaction across
  cores takes a lock.

    ./builder.py -r KeyValue -c 2 -p 6379:6379
    redis-cli set greeting hello }
program KeyValue;

{$mode objfpc}{$H+}

uses
  Linux, SysUtils, Anoa.Cores, Anoa.Service, Anoa.Redis.Server, Commands, Plans, Gates, Transactions, Clients, Answers;

type
  TKeyValue = class(TRedisService)
  strict private
    { Handlers overlap while they wait for other cores, so each takes a plan of its own. }
    FSparePlans: TPlan;
    function Execute(Client: TClient; const Commands: array of TRedisCommand; Replies: TRedisReplies): SizeInt;
    procedure Commit(Client: TClient; Replies: TRedisReplies);
    procedure Control(Client: TClient; const Command: TRedisCommand; Replies: TRedisReplies);
  public
    procedure OnStart; override;
    procedure OnAccept(Connection: TConnection); override;
    procedure OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
      Replies: TRedisReplies); override;
  end;

{ The heap may round a value up by a quarter. What is left then is for connections, requests and replies. }
function MemoryForKeys: SizeInt;
var
  Machine: TSysInfo;
begin
  SysInfo(@Machine);
  Result := Machine.freeram * Machine.mem_unit div 2;
end;

procedure TKeyValue.OnStart;
begin
  SetUpCore(MemoryForKeys div CoreCount);
end;

procedure TKeyValue.OnAccept(Connection: TConnection);
begin
  Connection.Data := TClient.Create;
end;

{ Runs and answers the commands before the first that controls the connection, and gives their number. }
function TKeyValue.Execute(Client: TClient; const Commands: array of TRedisCommand; Replies: TRedisReplies): SizeInt;
const
  MaxSpareOperations = 1024;
var
  Plan: TPlan;
begin
  Plan := FSparePlans;
  if Plan = nil then
    Plan := TPlan.Create(CoreCount);
  FSparePlans := Plan.NextSpare;
  try
    Plan.Make(Commands);
    if Client.Transaction <> nil then
    begin
      RunAtomically(Plan);
      Replies.BeginArray(Plan.StepCount);
    end
    else if Plan.StepCount > 0 then
      Run(Plan);
    AnswerAll(Plan, Commands, Client, Replies);
  except
    Plan.Free;
    raise;
  end;
  Result := Plan.StepCount;
  if (Length(Plan.Operations) > MaxSpareOperations) or (Length(Plan.Steps) > 4 * MaxSpareOperations) then
    Plan.Free
  else
  begin
    Plan.NextSpare := FSparePlans;
    FSparePlans := Plan;
  end;
end;

procedure TKeyValue.Commit(Client: TClient; Replies: TRedisReplies);
begin
  if Client.Transaction.Aborted then
    Replies.Error('EXECABORT Transaction discarded because of previous errors.')
  else
  begin
    SetLength(Client.Transaction.Commands, Client.Transaction.Count);
    Execute(Client, Client.Transaction.Commands, Replies);
  end;
  FreeAndNil(Client.Transaction);
end;

{ As in Redis, a command that cannot even be queued spoils the whole transaction. }
procedure Refuse(Client: TClient; const Step: TStep; const Command: TRedisCommand; Replies: TRedisReplies);
begin
  if (Step.Definition <> nil) and (Step.Definition^.Answer = SayExec) then
  begin
    FreeAndNil(Client.Transaction);
    Replies.Error('EXECABORT Transaction discarded because of: wrong number of arguments for ''exec'' command');
    Exit;
  end;
  if Client.Transaction <> nil then
    Client.Transaction.Abort;
  SayMistake(Step, Command, Replies);
end;

{ For a command that controls the connection, and for any command after MULTI. }
procedure TKeyValue.Control(Client: TClient; const Command: TRedisCommand; Replies: TRedisReplies);
var
  Step: TStep;
begin
  Step := StepOf(Command);
  if Step.Mistake <> NoMistake then
  begin
    Refuse(Client, Step, Command, Replies);
    Exit;
  end;
  case Step.Definition^.Answer of
    SayMulti:
      if Client.Transaction <> nil then
        Replies.Error('ERR MULTI calls can not be nested')
      else
      begin
        Client.Transaction := TTransaction.Create;
        Replies.Status('OK');
      end;
    SayExec:
      if Client.Transaction = nil then
        Replies.Error('ERR EXEC without MULTI')
      else
        Commit(Client, Replies);
    SayDiscard:
      if Client.Transaction = nil then
        Replies.Error('ERR DISCARD without MULTI')
      else
      begin
        FreeAndNil(Client.Transaction);
        Replies.Status('OK');
      end;
    SayWatch:
      if Client.Transaction = nil then
        Replies.Error('ERR WATCH is not supported here: a transaction cannot depend on what was read before it')
      else
        Replies.Error('ERR WATCH inside MULTI is not allowed');
    SayGoodbye:
      begin
        Replies.Status('OK');
        Replies.Close;
      end;
  else
    if Client.Transaction.Queue(Command) then
      Replies.Status('QUEUED')
    else
      Replies.Error('OOM command not allowed: the memory for transactions is full');
  end;
end;

procedure TKeyValue.OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
  Replies: TRedisReplies);
var
  Client: TClient;
  Next: SizeInt = 0;
begin
  Client := TClient(Connection.Data);
  Replies.Protocol := Client.Protocol;
  repeat
    if Client.Transaction = nil then
      Inc(Next, Execute(Client, Commands[Next..High(Commands)], Replies));
    if Next < Length(Commands) then
      Control(Client, Commands[Next], Replies);
    Inc(Next);
  until (Next >= Length(Commands)) or not Connection.Connected;
end;

begin
  StartService(TKeyValue, 6379);
  WaitForShutdown;
end.
