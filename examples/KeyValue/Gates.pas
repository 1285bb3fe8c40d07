{ Runs plans on the cores that own their keys, and keeps a transaction apart from all else.

  Each core has a gate, which counts the plans that have started there and are not done. A transaction that spans
  cores closes every gate and waits for those. So others see all of it or none, and they pay no atomic instruction. }
unit Gates;

{$mode objfpc}{$H+}

interface

uses
  Plans;

{ On each core, before the first plan. }
procedure SetUpCore(MemoryForKeys: SizeInt);
procedure Run(Plan: TPlan);
procedure RunAtomically(Plan: TPlan);

implementation

uses
  Anoa.Cores, Operations, Shards;

type
  { A pool of one is a lock that serves in the order of arrival, so transactions cannot starve other commands. }
  TKeyPool = specialize TPool<TObject>;

  PGate = ^TGate;
  TGate = record
    Inside: Integer;
    Closed: Boolean;
    Key: TKeyPool;
    Emptied: PRTLEvent;
  end;

var
  Shard: specialize TPerCore<TShard>;
  Gate: specialize TPerCore<TGate>;

function NewKey: TObject;
begin
  Result := TObject.Create;
end;

procedure SetUpCore(MemoryForKeys: SizeInt);
begin
  Shard.Local^ := TShard.Create(MemoryForKeys);
  Gate.Local^.Key := TKeyPool.Create(@NewKey, 1);
  Gate.Local^.Emptied := RTLEventCreate;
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

procedure RunThroughGate(Plan: TPlan);
var
  Own: PGate;
begin
  Own := Gate.Local;
  if Own^.Closed then
    Own^.Key.Return(Own^.Key.Borrow);
  Inc(Own^.Inside);
  try
    PerformFrom(0, Plan);
  finally
    Dec(Own^.Inside);
    if Own^.Closed and (Own^.Inside = 0) then
      RTLEventSetEvent(Own^.Emptied);
  end;
end;

procedure Run(Plan: TPlan);
begin
  if Length(Plan.Chains) = 1 then
    PerformHere(Plan.Chains[0])
  else
    RunThroughGate(Plan);
end;

{ Nothing is changed before each core has its thread, for which memory may be lacking. }
procedure PerformFromLast(Plan: Pointer);
begin
  if CurrentCore + 1 < CoreCount then
    CallOn(CurrentCore + 1, @PerformFromLast, Plan);
  PerformHere(TPlan(Plan).Chains[CurrentCore]);
end;

{ All transactions close the gates in the same order, so no two wait for each other. }
procedure CloseGatesAndPerform(Plan: Pointer);
var
  Own: PGate;
  Key: TObject;
begin
  Own := Gate.Local;
  Key := Own^.Key.Borrow;
  Own^.Closed := True;
  try
    while Own^.Inside > 0 do
      RTLEventWaitFor(Own^.Emptied);
    if CurrentCore + 1 < CoreCount then
      CallOn(CurrentCore + 1, @CloseGatesAndPerform, Plan)
    else
      CallOn(0, @PerformFromLast, Plan);
  finally
    Own^.Closed := False;
    Own^.Key.Return(Key);
  end;
end;

procedure RunAtomically(Plan: TPlan);
var
  Chain: POperation;
  Chains: Integer = 0;
begin
  for Chain in Plan.Chains do
    Inc(Chains, Ord(Chain <> nil));
  { One chain is atomic as it is, because it never waits. }
  if Chains <= 1 then
    Run(Plan)
  else
    CallOn(0, @CloseGatesAndPerform, Plan);
end;

end.
