{ Turns the commands that a connection has sent into operations, chained by the core that owns their keys. So a whole
  pipeline costs one message for each core, and the operations on any one key keep their order. }
unit Plans;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Redis.Server, Operations, Commands;

type
  TMistake = (NoMistake, UnknownCommand, WrongArgumentCount, BadSyntax, BadNumber, BadScore, BadLife);

  { One command. Its operations follow those of the step before. }
  TStep = record
    Definition: PDefinition;
    Mistake: TMistake;
    OperationCount: SizeInt;
  end;

  TPlan = class
  strict private
    FCores: Integer;
    FOperationCount: SizeInt;
    function AddOperation(const Definition: TDefinition; Key: PRedisArgument): POperation;
    function AddSet(const Definition: TDefinition; const Command: TRedisCommand): TMistake;
    function AddOnMembers(const Definition: TDefinition; const Command: TRedisCommand): TMistake;
    function AddCommand(const Definition: TDefinition; const Command: TRedisCommand): TMistake;
  public
    Steps: array of TStep;
    StepCount: SizeInt;
    Operations: array of TOperation;
    { For each core its first operation, or nil. }
    Chains: array of POperation;
    NextSpare: TPlan;
    constructor Create(Cores: Integer);
    { Stops before a command that controls the connection. }
    procedure Make(const Commands: array of TRedisCommand);
  end;

{ Checks only what Redis does before it queues a command: the name, and the number of arguments. }
function StepOf(const Command: TRedisCommand): TStep; inline;

implementation

uses
  Collections, Members, Shards;

function StepOf(const Command: TRedisCommand): TStep;
begin
  Result.Definition := FindDefinition(Command.Arguments[0]);
  if Result.Definition = nil then
    Result.Mistake := UnknownCommand
  else if (Command.Count - 1 < Result.Definition^.Least) or (Command.Count - 1 > Result.Definition^.Most) then
    Result.Mistake := WrongArgumentCount
  else
    Result.Mistake := NoMistake;
end;

constructor TPlan.Create(Cores: Integer);
begin
  FCores := Cores;
  SetLength(Chains, Cores);
end;

function TPlan.AddOperation(const Definition: TDefinition; Key: PRedisArgument): POperation;
begin
  if FOperationCount = Length(Operations) then
    SetLength(Operations, 2 * FOperationCount + 16);
  Result := @Operations[FOperationCount];
  Inc(FOperationCount);
  Result^.Action := Definition.Action;
  Result^.Wanted := Definition.Wanted;
  Result^.Options := Definition.Options;
  Result^.Number := 0;
  Result^.Failure := NoFailure;
  Result^.Key := Key;
  if Key = nil then
    Exit;
  Result^.Argument := Key + 1;
  Result^.Hash := HashOf(Key^);
  Result^.Core := ((Result^.Hash shr 32) * QWord(FCores)) shr 32;
end;

function ReadLife(const Argument: TRedisArgument; Scale: Integer; MustBePositive: Boolean; out LifeMs: Int64): TMistake;
const
  MaxLifeMs = High(Int64) div 2;
begin
  if not Argument.TryToInt64(LifeMs) then
    Exit(BadNumber);
  if (LifeMs > MaxLifeMs div Scale) or (LifeMs < -MaxLifeMs div Scale) or (MustBePositive and (LifeMs <= 0)) then
    Exit(BadLife);
  LifeMs := LifeMs * Scale;
  Result := NoMistake;
end;

function TPlan.AddSet(const Definition: TDefinition; const Command: TRedisCommand): TMistake;
var
  Operation: POperation;
  Index: SizeInt;
  Word, Life: PRedisArgument;
  Scale: Integer;
begin
  Operation := AddOperation(Definition, Command.Arguments + 1);
  Life := nil;
  Scale := 1;
  Index := 3;
  while Index < Command.Count do
  begin
    Word := Command.Arguments + Index;
    Inc(Index);
    if IsWord(Word^, 'nx') then
      Include(Operation^.Options, OnlyIfMissing)
    else if IsWord(Word^, 'xx') then
      Include(Operation^.Options, OnlyIfPresent)
    else if IsWord(Word^, 'get') then
      Include(Operation^.Options, GiveFormer)
    else if IsWord(Word^, 'keepttl') then
      Include(Operation^.Options, KeepExpiry)
    else if (IsWord(Word^, 'ex') or IsWord(Word^, 'px')) and (Life = nil) and (Index < Command.Count) then
    begin
      Life := Word + 1;
      Inc(Index);
      if IsWord(Word^, 'ex') then
        Scale := 1000;
    end
    else
      Exit(BadSyntax);
  end;
  if GiveFormer in Operation^.Options then
    Operation^.Wanted := StringValue;
  if (Operation^.Options >= [OnlyIfMissing, OnlyIfPresent]) or
    ((Life <> nil) and (KeepExpiry in Operation^.Options)) then
    Result := BadSyntax
  else if Life <> nil then
    Result := ReadLife(Life^, Scale, True, Operation^.Number)
  else
    Result := NoMistake;
end;

function TPlan.AddOnMembers(const Definition: TDefinition; const Command: TRedisCommand): TMistake;
var
  Operation: POperation;
  Index: SizeInt;
  Bound: Int64;
  Score: Double;
begin
  Operation := AddOperation(Definition, Command.Arguments + 1);
  Operation^.MemberAction := Definition.MemberAction;
  Operation^.Number := Command.Count - 2;
  if (Definition.MemberAction = PutMembers) and (Operation^.Number mod Widths[Definition.Wanted] <> 0) then
    Exit(WrongArgumentCount);
  for Index := 2 to Command.Count - 1 do
    if (Definition.MemberAction = FetchRange) and not Command.Arguments[Index].TryToInt64(Bound) then
      Exit(BadNumber)
    else if (Definition.MemberAction = PutMembers) and (Definition.Wanted = SortedSetValue) and not Odd(Index) and
      not TryToScore(Command.Arguments[Index], Score) then
      Exit(BadScore);
  Result := NoMistake;
end;

function TPlan.AddCommand(const Definition: TDefinition; const Command: TRedisCommand): TMistake;
var
  Index: SizeInt;
  Operation: POperation;
begin
  Result := NoMistake;
  case Definition.Syntax of
    NoKeys:
      if (Definition.Answer = SayPong) and (Command.Count > 2) then
        Result := WrongArgumentCount;
    Keys:
      for Index := 1 to Command.Count - 1 do
        AddOperation(Definition, Command.Arguments + Index);
    KeyValueOptions:
      Result := AddSet(Definition, Command);
    KeyValuePairs:
      if not Odd(Command.Count) then
        Result := WrongArgumentCount
      else
        for Index := 1 to Command.Count div 2 do
          AddOperation(Definition, Command.Arguments + 2 * Index - 1);
    KeyLifeValue, KeyLife:
      begin
        Operation := AddOperation(Definition, Command.Arguments + 1);
        Operation^.Argument := Command.Arguments + 3;
        Result := ReadLife(Command.Arguments[2], Definition.Scale, Definition.Action = Store, Operation^.Number);
      end;
    KeyAmount:
      begin
        Operation := AddOperation(Definition, Command.Arguments + 1);
        Operation^.Number := 1;
        if (Command.Count > 2) and (not Command.Arguments[2].TryToInt64(Operation^.Number) or
          ((Operation^.Number = Low(Int64)) and (Definition.Scale < 0))) then
          Exit(BadNumber);
        Operation^.Number := Operation^.Number * Definition.Scale;
      end;
    KeyMembers:
      Result := AddOnMembers(Definition, Command);
    EveryShard:
      if (Definition.Action = Clear) and (Command.Count > 1)
        and not (IsWord(Command.Arguments[1], 'sync') or IsWord(Command.Arguments[1], 'async')) then
        Result := BadSyntax
      else
        for Index := 0 to FCores - 1 do
          AddOperation(Definition, nil)^.Core := Index;
  end;
end;

procedure TPlan.Make(const Commands: array of TRedisCommand);
var
  Index, Before: SizeInt;
  Step: ^TStep;
  Operation: POperation;
begin
  if Length(Steps) < Length(Commands) then
    SetLength(Steps, Length(Commands));
  FOperationCount := 0;
  StepCount := Length(Commands);
  for Index := 0 to High(Commands) do
  begin
    Step := @Steps[Index];
    Before := FOperationCount;
    Step^ := StepOf(Commands[Index]);
    if (Step^.Definition <> nil) and (Step^.Definition^.Answer in Controlling) then
    begin
      StepCount := Index;
      Break;
    end;
    if Step^.Mistake = NoMistake then
      Step^.Mistake := AddCommand(Step^.Definition^, Commands[Index]);
    if Step^.Mistake <> NoMistake then
      FOperationCount := Before;
    Step^.OperationCount := FOperationCount - Before;
  end;
  for Index := 0 to FCores - 1 do
    Chains[Index] := nil;
  for Index := FOperationCount - 1 downto 0 do
  begin
    Operation := @Operations[Index];
    Operation^.Next := Chains[Operation^.Core];
    Chains[Operation^.Core] := Operation;
  end;
end;

end.
