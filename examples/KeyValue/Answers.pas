{ The reply to each command, from the results of its operations. The errors read as Redis's own do. }
unit Answers;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Redis.Server, Clients, Plans;

procedure SayMistake(const Step: TStep; const Command: TRedisCommand; Replies: TRedisReplies);
procedure AnswerAll(Plan: TPlan; const Commands: array of TRedisCommand; Client: TClient; Replies: TRedisReplies);

implementation

uses
  SysUtils, Collections, Members, Operations, Commands;

const
  NotAnInteger = 'ERR value is not an integer or out of range';
  FailureTexts: array[MemoryFull..High(TFailure)] of string = (
    'OOM command not allowed: the memory for keys is full', NotAnInteger, 'ERR increment or decrement would overflow',
    'WRONGTYPE Operation against a key holding the wrong kind of value');

procedure SayMistake(const Step: TStep; const Command: TRedisCommand; Replies: TRedisReplies);
begin
  case Step.Mistake of
    UnknownCommand: Replies.Error('ERR unknown command ' + Quoted(Command.Arguments[0]));
    WrongArgumentCount: Replies.Error('ERR wrong number of arguments for ''' + Step.Definition^.Name + ''' command');
    BadSyntax: Replies.Error('ERR syntax error');
    BadNumber: Replies.Error(NotAnInteger);
    BadScore: Replies.Error('ERR value is not a valid float');
    BadLife: Replies.Error('ERR invalid expire time in ''' + Step.Definition^.Name + ''' command');
  end;
end;

procedure GiveValue(const Operation: TOperation; Replies: TRedisReplies); inline;
begin
  if Operation.Kind = StringValue then
    Replies.Bulk(Operation.Value)
  else
    Replies.Null;
end;

function Sum(const Step: TStep; First: POperation): Int64;
var
  Index: SizeInt;
begin
  Result := 0;
  for Index := 0 to Step.OperationCount - 1 do
    if Step.Definition^.Answer = SayFoundCount then
      Inc(Result, Ord(First[Index].Found))
    else
      Inc(Result, First[Index].Number);
end;

{ redis-benchmark asks whether the server saves. }
procedure GiveSettings(const Command: TRedisCommand; Replies: TRedisReplies);
const
  Names: array[0..1] of string = ('save', 'appendonly');
  Values: array[0..1] of string = ('', 'no');
var
  Index: Integer;
begin
  if not IsWord(Command.Arguments[1], 'get') then
  begin
    Replies.Error('ERR CONFIG has only GET here');
    Exit;
  end;
  for Index := 0 to High(Names) do
    if IsWord(Command.Arguments[2], Names[Index]) then
    begin
      Replies.BeginMap(1);
      Replies.Bulk(Names[Index]);
      Replies.Bulk(Values[Index]);
      Exit;
    end;
  Replies.BeginMap(0);
end;

{ Only RESP 3 has a type for it. }
procedure GiveScore(const Text: RawByteString; Replies: TRedisReplies);
var
  Written: TRedisArgument;
  Score: Double;
begin
  Written.Data := PChar(Text);
  Written.Size := Length(Text);
  if (Replies.Protocol = 3) and TryToScore(Written, Score) then
    Replies.Float(Score)
  else
    Replies.Bulk(Text);
end;

procedure GiveItems(Answer: TAnswer; const Items: TItems; Replies: TRedisReplies);
var
  Index: SizeInt;
begin
  case Answer of
    SayItem, SayScore:
      if Items = nil then
        Replies.Null;
    SaySet: Replies.BeginSet(Length(Items));
    SayMap: Replies.BeginMap(Length(Items) div 2);
  else
    Replies.BeginArray(Length(Items));
  end;
  for Index := 0 to High(Items) do
    if (Answer in [SayScore, SayScored]) and (Index = High(Items)) then
      GiveScore(Items[Index], Replies)
    else
      Replies.Bulk(Items[Index]);
end;

{ These need temporary strings, whose upkeep would slow every other answer down if they shared a routine. }
procedure AnswerInWords(const Step: TStep; const Command: TRedisCommand; First: POperation; Client: TClient;
  Replies: TRedisReplies);
const
  Types: array[TValueKind] of string = ('none', 'string', 'list', 'set', 'hash', 'zset');
  Info = '# Server'#13#10'redis_mode:standalone'#13#10'shards:%d'#13#10'# Memory'#13#10'used_memory:%d'#13#10;
begin
  case Step.Definition^.Answer of
    SayItem..SayScored: GiveItems(Step.Definition^.Answer, First^.Items, Replies);
    SayType: Replies.Status(Types[First^.Kind]);
    SayPong: Replies.Bulk(Command.Arguments[1].ToString);
    SayInfo: Replies.Bulk(Format(Info, [Step.OperationCount, Sum(Step, First)]));
    SaySettings: GiveSettings(Command, Replies);
    SayEmptyArray: Replies.BeginArray(0);
    SayDatabase:
      if IsWord(Command.Arguments[1], '0') then
        Replies.Status('OK')
      else
        Replies.Error('ERR DB index is out of range');
    SayHello: Client.AnswerHello(Command, Replies);
    SayClient: Client.AnswerClient(Command, Replies);
  end;
end;

procedure Answer(const Step: TStep; const Command: TRedisCommand; First: POperation; Client: TClient;
  Replies: TRedisReplies);
const
  NoSuchKey = -2;
var
  Index: SizeInt;
begin
  for Index := 0 to Step.OperationCount - 1 do
    if First[Index].Failure <> NoFailure then
    begin
      Replies.Error(FailureTexts[First[Index].Failure]);
      Exit;
    end;
  case Step.Definition^.Answer of
    SayOk: Replies.Status('OK');
    SayValue: GiveValue(First^, Replies);
    SayStored:
      if GiveFormer in First^.Options then
        GiveValue(First^, Replies)
      else if First^.Number = 1 then
        Replies.Status('OK')
      else
        Replies.Null;
    SayValues:
      begin
        Replies.BeginArray(Step.OperationCount);
        for Index := 0 to Step.OperationCount - 1 do
          GiveValue(First[Index], Replies);
      end;
    SayFoundCount, SaySum: Replies.Number(Sum(Step, First));
    SayLength: Replies.Number(Length(First^.Value));
    SayLife:
      if not First^.Found then
        Replies.Number(NoSuchKey)
      else if First^.Number < 0 then
        Replies.Number(First^.Number)
      else
        Replies.Number((First^.Number + Step.Definition^.Scale div 2) div Step.Definition^.Scale);
  else
    if (Step.Definition^.Answer = SayPong) and (Command.Count = 1) then
      Replies.Status('PONG')
    else
      AnswerInWords(Step, Command, First, Client, Replies);
  end;
end;

procedure AnswerAll(Plan: TPlan; const Commands: array of TRedisCommand; Client: TClient; Replies: TRedisReplies);
var
  Index, Done: SizeInt;
  Step: ^TStep;
  Operation: POperation;
begin
  Operation := POperation(Plan.Operations);
  for Index := 0 to Plan.StepCount - 1 do
  begin
    Step := @Plan.Steps[Index];
    if Step^.Mistake = NoMistake then
      Answer(Step^, Commands[Index], Operation, Client, Replies)
    else
      SayMistake(Step^, Commands[Index], Replies);
    for Done := 1 to Step^.OperationCount do
    begin
      if Operation^.Value <> '' then
        Operation^.Value := '';
      if Operation^.Items <> nil then
        Operation^.Items := nil;
      Inc(Operation);
    end;
  end;
end;

end.
