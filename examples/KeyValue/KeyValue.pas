{ A key-value store that speaks the Redis protocol. Each core owns a share of the keys, so nothing is locked.

    ./builder.py -r KeyValue -c 2 -p 6379:6379
    redis-cli set greeting hello }
program KeyValue;

{$mode objfpc}{$H+}

uses
  Linux, Anoa.Cores, Anoa.Service, Anoa.Redis.Server, Shards, Operations, Plans, Answers;

type
  TKeyValue = class(TRedisService)
  strict private
    { Handlers overlap while they wait for other cores, so each takes a plan of its own. }
    FSparePlans: TPlan;
  public
    procedure OnStart; override;
    procedure OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
      Replies: TRedisReplies); override;
  end;

var
  Shard: specialize TPerCore<TShard>;

{ The heap may round a value up by a quarter. What is left then is for connections, requests and replies. }
function MemoryForKeys: SizeInt;
var
  Machine: TSysInfo;
begin
  SysInfo(@Machine);
  Result := Machine.freeram * Machine.mem_unit div 2;
end;

procedure PerformHere(Chain: Pointer);
begin
  Perform(Shard.Local^, Chain);
end;

{ The other cores work at the same time as this one. }
procedure PerformFrom(Core: Integer; Plan: TPlan);
var
  Task: TTask;
begin
  while (Core < Length(Plan.Chains)) and ((Plan.Chains[Core] = nil) or (Core = CurrentCore)) do
    Inc(Core);
  if Core = Length(Plan.Chains) then
  begin
    PerformHere(Plan.Chains[CurrentCore]);
    Exit;
  end;
  Task := Spawn(Core, @PerformHere, Plan.Chains[Core]);
  try
    PerformFrom(Core + 1, Plan);
  finally
    Task.Join;
  end;
end;

procedure TKeyValue.OnStart;
begin
  Shard.Local^ := TShard.Create(MemoryForKeys div CoreCount);
end;

{$warn 5024 off: all connections are alike}
procedure TKeyValue.OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
  Replies: TRedisReplies);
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
    PerformFrom(0, Plan);
    AnswerAll(Plan, Commands, Replies);
  except
    Plan.Free;
    raise;
  end;
  if Length(Plan.Operations) > MaxSpareOperations then
    Plan.Free
  else
  begin
    Plan.NextSpare := FSparePlans;
    FSparePlans := Plan;
  end;
end;

begin
  StartService(TKeyValue, 6379);
  WaitForShutdown;
end.
