{ What a core is asked to do with one of its keys. A command becomes one operation for each key that it names. }
unit Operations;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Redis.Server, Collections, Members, Shards;

type
  TAction = (Fetch, Store, Take, Add, Expire, Persist, MeasureLife, CountKeys, CountBytes, Clear, OnMembers);
  TStoreOption = (OnlyIfMissing, OnlyIfPresent, KeepExpiry, GiveFormer);
  TStoreOptions = set of TStoreOption;
  TFailure = (NoFailure, MemoryFull, NotANumber, Overflow, WrongKind);

  POperation = ^TOperation;
  TOperation = record
    { The next one for the same core. }
    Next: POperation;
    Core: Integer;
    Action: TAction;
    MemberAction: TMemberAction;
    { What the key must hold if it is there. NoValue takes any kind. }
    Wanted: TValueKind;
    Options: TStoreOptions;
    Key, Argument: PRedisArgument;
    Hash: QWord;
    { Given: the amount to add, the milliseconds to live, or the count of arguments for OnMembers.
      Then: the result, if that is a number. }
    Number: Int64;
    { The other results: whether the key was there, and its value then. }
    Found: Boolean;
    Kind: TValueKind;
    Value: RawByteString;
    Items: TItems;
    Failure: TFailure;
  end;

{ Runs a chain of operations on the shard's own core. }
procedure Perform(Shard: TShard; Chain: POperation);

implementation

uses
  SysUtils;

{ The result is 1 if the value was stored. }
procedure StoreValue(Shard: TShard; Entry: PEntry; var Operation: TOperation);
var
  LifeMs: Int64;
begin
  LifeMs := Operation.Number;
  Operation.Number := 0;
  if Operation.Found and (GiveFormer in Operation.Options) then
    Operation.Value := Entry^.Value;
  if (Operation.Found and (OnlyIfMissing in Operation.Options)) or
    (not Operation.Found and (OnlyIfPresent in Operation.Options)) then
    Exit;
  if not Shard.Store(Entry, Operation.Key^, Operation.Hash, Operation.Argument^.Data, Operation.Argument^.Size) then
  begin
    Operation.Failure := MemoryFull;
    Exit;
  end;
  Operation.Number := 1;
  if LifeMs > 0 then
    Shard.SetExpiry(Entry, Shard.Time + LifeMs)
  else if (Entry^.Expiry <> NoExpiry) and not (KeepExpiry in Operation.Options) then
    Shard.SetExpiry(Entry, NoExpiry);
end;

procedure AddToValue(Shard: TShard; Entry: PEntry; var Operation: TOperation);
var
  Stored: TRedisArgument;
  Former: Int64;
  Digits: ShortString;
begin
  Former := 0;
  if Entry <> nil then
  begin
    Stored.Data := Pointer(Entry^.Value);
    Stored.Size := Length(Entry^.Value);
    if not Stored.TryToInt64(Former) then
      Operation.Failure := NotANumber;
  end;
  if ((Operation.Number > 0) and (Former > High(Int64) - Operation.Number)) or
    ((Operation.Number < 0) and (Former < Low(Int64) - Operation.Number)) then
    Operation.Failure := Overflow;
  if Operation.Failure <> NoFailure then
    Exit;
  Inc(Operation.Number, Former);
  Str(Operation.Number, Digits);
  if not Shard.Store(Entry, Operation.Key^, Operation.Hash, @Digits[1], Length(Digits)) then
    Operation.Failure := MemoryFull;
end;

procedure PerformOnEntry(Shard: TShard; Entry: PEntry; var Operation: TOperation);
begin
  case Operation.Action of
    Take:
      begin
        Operation.Value := Entry^.Value;
        Shard.Remove(Entry);
      end;
    Expire:
      if Operation.Number > 0 then
        Shard.SetExpiry(Entry, Shard.Time + Operation.Number)
      else
        Shard.Remove(Entry);
    Persist:
      begin
        Operation.Number := Ord(Entry^.Expiry <> NoExpiry);
        Shard.SetExpiry(Entry, NoExpiry);
      end;
    MeasureLife:
      if Entry^.Expiry = NoExpiry then
        Operation.Number := -1
      else
        Operation.Number := Entry^.Expiry - Shard.Time;
  end;
end;

{ A collection is there for as long as it has a member. }
procedure PerformOnMembers(Shard: TShard; Entry: PEntry; var Operation: TOperation);
var
  Count: SizeInt;
begin
  Count := Operation.Number;
  Operation.Number := 0;
  if (Operation.MemberAction in Growing) and
    ((Shard.Used + GrowthBy(Operation.Wanted, Operation.Argument, Count) > Shard.Budget) or
    ((Entry = nil) and not Shard.Store(Entry, Operation.Key^, Operation.Hash, nil, 0))) then
    Operation.Failure := MemoryFull;
  if (Entry = nil) or (Operation.Failure <> NoFailure) then
    Exit;
  try
    if Operation.Found then
      Shard.Used := Shard.Used - Entry^.Collection.Bytes
    else
      Entry^.Collection := TCollection.Create(Operation.Wanted);
    Operation.Number := Apply(Operation.MemberAction, Entry^.Collection, Operation.Argument, Count, Operation.Items);
  finally
    if Entry^.Collection <> nil then
      Shard.Used := Shard.Used + Entry^.Collection.Bytes;
    if (Entry^.Collection = nil) or (Entry^.Collection.Count = 0) then
      Shard.Remove(Entry);
  end;
end;

function KindOf(Entry: PEntry): TValueKind; inline;
begin
  if Entry = nil then
    Result := NoValue
  else if Entry^.Collection = nil then
    Result := StringValue
  else
    Result := Entry^.Collection.Kind;
end;

{ Chain moves along, so that the caller can tell which operation raised an exception. }
procedure PerformEach(Shard: TShard; var Chain: POperation);
var
  Entry: PEntry;
begin
  while Chain <> nil do
  begin
    Entry := nil;
    if Chain^.Key <> nil then
      Entry := Shard.Find(Chain^.Key^, Chain^.Hash);
    Chain^.Found := Entry <> nil;
    Chain^.Kind := KindOf(Entry);
    if (Chain^.Wanted <> Chain^.Kind) and (Chain^.Wanted <> NoValue) and (Entry <> nil) then
      Chain^.Failure := WrongKind
    else
      case Chain^.Action of
        Fetch:
          if Entry <> nil then
            Chain^.Value := Entry^.Value;
        Store: StoreValue(Shard, Entry, Chain^);
        Add: AddToValue(Shard, Entry, Chain^);
        CountKeys: Chain^.Number := Shard.Count;
        CountBytes: Chain^.Number := Shard.Used;
        Clear: Shard.Clear;
        OnMembers: PerformOnMembers(Shard, Entry, Chain^);
      else
        if Entry <> nil then
          PerformOnEntry(Shard, Entry, Chain^);
      end;
    Chain := Chain^.Next;
  end;
end;

procedure Perform(Shard: TShard; Chain: POperation);
begin
  Shard.AdvanceTime;
  while Chain <> nil do
    try
      PerformEach(Shard, Chain);
    except
      on EOutOfMemory do
      begin
        Chain^.Failure := MemoryFull;
        Chain := Chain^.Next;
      end;
    end;
end;

end.
