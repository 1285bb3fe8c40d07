{ The commands: their names, how many arguments they take, what they do with their keys and how they answer. }
unit Commands;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Redis.Server, Collections, Members, Operations;

type
  { What follows the name. }
  TSyntax = (NoKeys, Keys, KeyValuePairs, KeyValueOptions, KeyLifeValue, KeyLife, KeyAmount, KeyMembers,
    EveryShard);

  TAnswer = (SayOk, SayValue, SayValues, SayStored, SayFoundCount, SaySum, SayLife, SayLength, SayType, SayPong,
    SayInfo, SaySettings, SayEmptyArray, SayDatabase, SayItem, SayItems, SaySet, SayMap, SayScore, SayScored,
    SayHello, SayClient, SayMulti, SayExec, SayDiscard, SayWatch, SayGoodbye);

  PDefinition = ^TDefinition;
  TDefinition = record
    Name: string[8];
    { Of the words after the name. }
    Least, Most: Integer;
    Syntax: TSyntax;
    Action: TAction;
    MemberAction: TMemberAction;
    Wanted: TValueKind;
    Options: TStoreOptions;
    { Milliseconds in the command's unit of time, or the sign of its amount. }
    Scale: Integer;
    Answer: TAnswer;
  end;

const
  { These control the connection, and are no part of a plan or a transaction. }
  Controlling = [SayMulti..SayGoodbye];

{ Nil for an unknown command. }
function FindDefinition(const Name: TRedisArgument): PDefinition;
{ Whether the argument is this word, which is in lower case, in any case. }
function IsWord(const Argument: TRedisArgument; const Word: ShortString): Boolean;
{ For an error message. }
function Quoted(Argument: TRedisArgument): string;

implementation

const
  Many = High(Integer);
  Seconds = 1000;

var
  Definitions: array of TDefinition;
  { Each name as one number, so that a search compares no strings. }
  Codes: array of QWord;

{ 0 for anything but one to eight letters. }
function CodeOf(Letters: PChar; Size: SizeInt): QWord;
const
  LowerCaseBit = $20;
var
  Index: SizeInt;
  Letter: Byte;
begin
  Result := 0;
  if Size > SizeOf(Result) then
    Exit;
  for Index := 0 to Size - 1 do
  begin
    Letter := Ord(Letters[Index]) or LowerCaseBit;
    if not (Chr(Letter) in ['a'..'z']) then
      Exit(0);
    Result := Result shl 8 or Letter;
  end;
end;

function IsWord(const Argument: TRedisArgument; const Word: ShortString): Boolean;
var
  Index: SizeInt;
begin
  Result := Argument.Size = Length(Word);
  for Index := 1 to Length(Word) do
    Result := Result and (LowerCase(Argument.Data[Index - 1]) = Word[Index]);
end;

function Quoted(Argument: TRedisArgument): string;
const
  MaxSize = 128;
begin
  if Argument.Size > MaxSize then
    Argument.Size := MaxSize;
  Result := '''' + Argument.ToString + '''';
end;

function FindDefinition(const Name: TRedisArgument): PDefinition;
var
  Code: QWord;
  Index: SizeInt;
begin
  Code := CodeOf(Name.Data, Name.Size);
  for Index := 0 to Length(Codes) - 1 do
    if Codes[Index] = Code then
      Exit(@Definitions[Index]);
  Result := nil;
end;

procedure Define(const Name: ShortString; Least, Most: Integer; Answer: TAnswer; Syntax: TSyntax = NoKeys;
  Action: TAction = Fetch; Scale: Integer = 1; Options: TStoreOptions = []);
var
  Definition: TDefinition;
begin
  Definition := Default(TDefinition);
  Definition.Name := Name;
  Definition.Least := Least;
  Definition.Most := Most;
  Definition.Answer := Answer;
  Definition.Syntax := Syntax;
  Definition.Action := Action;
  Definition.Scale := Scale;
  Definition.Options := Options;
  if (Answer in [SayValue, SayLength]) or (Action = Add) then
    Definition.Wanted := StringValue;
  Insert(Definition, Definitions, Length(Definitions));
  Insert(CodeOf(@Name[1], Length(Name)), Codes, Length(Codes));
end;

procedure DefineOn(Kind: TValueKind; const Name: ShortString; Least, Most: Integer; Answer: TAnswer;
  Action: TMemberAction);
begin
  Define(Name, Least, Most, Answer, KeyMembers, OnMembers);
  Definitions[High(Definitions)].Wanted := Kind;
  Definitions[High(Definitions)].MemberAction := Action;
end;

initialization
  Define('get', 1, 1, SayValue, Keys, Fetch);
  Define('set', 2, Many, SayStored, KeyValueOptions, Store);
  Define('del', 1, Many, SayFoundCount, Keys, Take);
  Define('incr', 1, 1, SaySum, KeyAmount, Add);
  Define('mget', 1, Many, SayValues, Keys, Fetch);
  Define('mset', 2, Many, SayOk, KeyValuePairs, Store);
  Define('exists', 1, Many, SayFoundCount, Keys, Fetch);
  Define('ping', 0, Many, SayPong);
  Define('setex', 3, 3, SayOk, KeyLifeValue, Store, Seconds);
  Define('psetex', 3, 3, SayOk, KeyLifeValue, Store);
  Define('setnx', 2, 2, SaySum, KeyValuePairs, Store, 1, [OnlyIfMissing]);
  Define('getset', 2, 2, SayValue, KeyValuePairs, Store, 1, [GiveFormer]);
  Define('getdel', 1, 1, SayValue, Keys, Take);
  Define('unlink', 1, Many, SayFoundCount, Keys, Take);
  Define('decr', 1, 1, SaySum, KeyAmount, Add, -1);
  Define('incrby', 2, 2, SaySum, KeyAmount, Add);
  Define('decrby', 2, 2, SaySum, KeyAmount, Add, -1);
  Define('expire', 2, 2, SayFoundCount, KeyLife, Expire, Seconds);
  Define('pexpire', 2, 2, SayFoundCount, KeyLife, Expire);
  Define('persist', 1, 1, SaySum, Keys, Persist);
  Define('ttl', 1, 1, SayLife, Keys, MeasureLife, Seconds);
  Define('pttl', 1, 1, SayLife, Keys, MeasureLife);
  Define('strlen', 1, 1, SayLength, Keys, Fetch);
  Define('type', 1, 1, SayType, Keys, Fetch);
  Define('dbsize', 0, 0, SaySum, EveryShard, CountKeys);
  Define('flushall', 0, 1, SayOk, EveryShard, Clear);
  Define('flushdb', 0, 1, SayOk, EveryShard, Clear);
  Define('info', 0, Many, SayInfo, EveryShard, CountBytes);
  Define('echo', 1, 1, SayPong);
  Define('select', 1, 1, SayDatabase);
  Define('config', 2, Many, SaySettings);
  Define('command', 0, Many, SayEmptyArray);
  Define('quit', 0, Many, SayGoodbye);
  DefineOn(ListValue, 'lpush', 2, Many, SaySum, PushFirst);
  DefineOn(ListValue, 'rpush', 2, Many, SaySum, PushLast);
  DefineOn(ListValue, 'lpop', 1, 1, SayItem, PopFirst);
  DefineOn(ListValue, 'rpop', 1, 1, SayItem, PopLast);
  DefineOn(ListValue, 'lrange', 3, 3, SayItems, FetchRange);
  DefineOn(ListValue, 'llen', 1, 1, SaySum, CountMembers);
  DefineOn(SetValue, 'sadd', 2, Many, SaySum, PutMembers);
  DefineOn(SetValue, 'srem', 2, Many, SaySum, RemoveMembers);
  DefineOn(SetValue, 'spop', 1, 1, SayItem, PopFirst);
  DefineOn(SetValue, 'smembers', 1, 1, SaySet, FetchRange);
  DefineOn(SetValue, 'scard', 1, 1, SaySum, CountMembers);
  DefineOn(HashValue, 'hset', 3, Many, SaySum, PutMembers);
  DefineOn(HashValue, 'hget', 2, 2, SayItem, FetchMember);
  DefineOn(HashValue, 'hdel', 2, Many, SaySum, RemoveMembers);
  DefineOn(HashValue, 'hgetall', 1, 1, SayMap, FetchRange);
  DefineOn(HashValue, 'hlen', 1, 1, SaySum, CountMembers);
  DefineOn(SortedSetValue, 'zadd', 3, Many, SaySum, PutMembers);
  DefineOn(SortedSetValue, 'zscore', 2, 2, SayScore, FetchMember);
  DefineOn(SortedSetValue, 'zrem', 2, Many, SaySum, RemoveMembers);
  DefineOn(SortedSetValue, 'zpopmin', 1, 1, SayScored, PopFirst);
  DefineOn(SortedSetValue, 'zrange', 3, 3, SayItems, FetchRange);
  DefineOn(SortedSetValue, 'zcard', 1, 1, SaySum, CountMembers);
  Define('multi', 0, 0, SayMulti);
  Define('exec', 0, 0, SayExec);
  Define('discard', 0, 0, SayDiscard);
  Define('watch', 1, Many, SayWatch);
  Define('unwatch', 0, 0, SayOk);
  Define('hello', 0, Many, SayHello);
  Define('client', 1, Many, SayClient);
end.
