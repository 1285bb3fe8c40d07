{ One core's part of the keys: a hash table with expiry and a memory budget. Only its own core touches a shard. }
unit Shards;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Service, Anoa.Redis.Server, Collections;

const
  NoExpiry = 0;

type
  PEntry = ^TEntry;
  TEntry = record
    Next: PEntry;
    Hash: QWord;
    { A string, so that a reply on another core can hold it without a copy. }
    Value: RawByteString;
    { Nil for a string. }
    Collection: TCollection;
    { On the clock of TShard.Time. }
    Expiry: Int64;
    KeySize: SizeInt;
    Key: record end;
  end;

  TShard = class
  strict private
    FBuckets: array of PEntry;
    FCount, FExpiring, FUsed, FBudget, FSweepPosition: SizeInt;
    FSweeper: TServiceTimer;
    FTime: Int64;
    procedure Grow;
    procedure Unlink(var Link: PEntry);
    procedure Sweep;
    procedure DropCollection(Entry: PEntry);
  public
    constructor Create(ABudget: SizeInt);
    { Time stands still until the next call of this, so no key expires in the middle of a transaction. }
    procedure AdvanceTime; inline;
    function Time: Int64;
    { Nil if the key is missing or has expired. }
    function Find(const Key: TRedisArgument; Hash: QWord): PEntry;
    { Entry is what Find gave. False, with nothing changed, if the value would pass the budget. }
    function Store(var Entry: PEntry; const Key: TRedisArgument; Hash: QWord; Data: PChar; Size: SizeInt): Boolean;
    procedure SetExpiry(Entry: PEntry; Expiry: Int64);
    procedure Remove(Entry: PEntry);
    procedure Clear;
    property Count: SizeInt read FCount;
    { Whoever changes a collection counts the difference here. }
    property Used: SizeInt read FUsed write FUsed;
    property Budget: SizeInt read FBudget;
  end;

{ Its low half picks the bucket and its high half the core. }
function HashOf(const Key: TRedisArgument): QWord;

implementation

uses
  SysUtils;

const
  LeastBuckets = 1024;
  SweepIntervalMs = 100;
  BucketsPerSweep = 16384;
  { The entry, the string's header, the buckets, and what the heap rounds up. }
  Overhead = 128;

var
  { Unknown to clients, so that they cannot choose keys that collide. }
  Secret: record
    Start, Factor: QWord;
  end;

{$push}{$overflowchecks off}{$rangechecks off}
function Mix(Hash, Bytes: QWord): QWord; inline;
begin
  Result := (Hash xor Bytes) * QWord($9E3779B97F4A7C15);
  Result := (Result xor (Result shr 32)) * Secret.Factor;
  Result := Result xor (Result shr 32);
end;

function HashOf(const Key: TRedisArgument): QWord;
var
  Next, Limit: PByte;
  Tail: QWord;
begin
  Result := Secret.Start + QWord(Key.Size) * Secret.Factor;
  Next := PByte(Key.Data);
  Limit := Next + Key.Size;
  while Next + SizeOf(QWord) <= Limit do
  begin
    Result := Mix(Result, PQWord(Next)^);
    Inc(Next, SizeOf(QWord));
  end;
  Tail := 0;
  while Next < Limit do
  begin
    Tail := Tail shl 8 or Next^;
    Inc(Next);
  end;
  Result := Mix(Result, Tail);
end;
{$pop}

{ CompareByte takes one byte at a time. }
function SameBytes(A, B: PChar; Size: SizeInt): Boolean; inline;
begin
  while (Size >= SizeOf(QWord)) and (PQWord(A)^ = PQWord(B)^) do
  begin
    Inc(A, SizeOf(QWord));
    Inc(B, SizeOf(QWord));
    Dec(Size, SizeOf(QWord));
  end;
  Result := (Size = 0) or (CompareByte(A^, B^, Size) = 0);
end;

constructor TShard.Create(ABudget: SizeInt);
begin
  FBudget := ABudget;
  SetLength(FBuckets, LeastBuckets);
  FSweeper := TServiceTimer.Create(@Sweep);
end;

procedure TShard.AdvanceTime;
begin
  FTime := 0;
end;

{ The clock is read only when a key has an expiry. }
function TShard.Time: Int64;
begin
  if FTime = 0 then
    FTime := GetTickCount64;
  Result := FTime;
end;

function TShard.Find(const Key: TRedisArgument; Hash: QWord): PEntry;
begin
  Result := FBuckets[Hash and QWord(Length(FBuckets) - 1)];
  while (Result <> nil) and
    not ((Result^.Hash = Hash) and (Result^.KeySize = Key.Size) and SameBytes(@Result^.Key, Key.Data, Key.Size)) do
    Result := Result^.Next;
  if (Result <> nil) and (Result^.Expiry <> NoExpiry) and (Result^.Expiry <= Time) then
  begin
    Remove(Result);
    Result := nil;
  end;
end;

procedure TShard.Grow;
var
  Larger: array of PEntry;
  Chain, Entry, Later: PEntry;
begin
  Larger := nil;
  SetLength(Larger, 2 * Length(FBuckets));
  for Chain in FBuckets do
  begin
    Entry := Chain;
    while Entry <> nil do
    begin
      Later := Entry^.Next;
      Entry^.Next := Larger[Entry^.Hash and QWord(High(Larger))];
      Larger[Entry^.Hash and QWord(High(Larger))] := Entry;
      Entry := Later;
    end;
  end;
  FBuckets := Larger;
end;

function NewEntry(const Key: TRedisArgument; Hash: QWord; Data: PChar; Size: SizeInt): PEntry;
var
  Value: RawByteString;
begin
  SetString(Value, Data, Size);
  Result := AllocMem(SizeOf(TEntry) + Key.Size);
  Result^.Hash := Hash;
  Result^.Value := Value;
  Result^.KeySize := Key.Size;
  Move(Key.Data^, Result^.Key, Key.Size);
end;

{ The old value stays if there is no memory for the new. }
procedure Replace(var Value: RawByteString; Data: PChar; Size: SizeInt);
var
  Fresh: RawByteString;
begin
  SetString(Fresh, Data, Size);
  Value := Fresh;
end;

function TShard.Store(var Entry: PEntry; const Key: TRedisArgument; Hash: QWord; Data: PChar; Size: SizeInt): Boolean;
var
  Growth: SizeInt;
begin
  if Entry = nil then
    Growth := Overhead + Key.Size + Size
  else
    Growth := Size - Length(Entry^.Value);
  Result := FUsed + Growth <= FBudget;
  if not Result then
    Exit;
  if Entry = nil then
  begin
    { Each entry passed on a chain is a cache miss, so half of the buckets stay empty. }
    if 2 * FCount >= Length(FBuckets) then
      Grow;
    Entry := NewEntry(Key, Hash, Data, Size);
    Entry^.Next := FBuckets[Hash and QWord(High(FBuckets))];
    FBuckets[Hash and QWord(High(FBuckets))] := Entry;
    Inc(FCount);
  end
  else if (Growth = 0) and (StringRefCount(Entry^.Value) = 1) then
    Move(Data^, Pointer(Entry^.Value)^, Size)
  else
    Replace(Entry^.Value, Data, Size);
  Inc(FUsed, Growth);
  if Entry^.Collection <> nil then
    DropCollection(Entry);
end;

procedure TShard.DropCollection(Entry: PEntry);
begin
  Dec(FUsed, Entry^.Collection.Bytes);
  FreeAndNil(Entry^.Collection);
end;

procedure TShard.SetExpiry(Entry: PEntry; Expiry: Int64);
begin
  if (FExpiring = 0) and (Expiry <> NoExpiry) then
    FSweeper.After(SweepIntervalMs);
  Inc(FExpiring, Ord(Expiry <> NoExpiry) - Ord(Entry^.Expiry <> NoExpiry));
  Entry^.Expiry := Expiry;
end;

procedure TShard.Unlink(var Link: PEntry);
var
  Entry: PEntry;
begin
  Entry := Link;
  Link := Entry^.Next;
  SetExpiry(Entry, NoExpiry);
  Dec(FCount);
  Dec(FUsed, Overhead + Entry^.KeySize + Length(Entry^.Value));
  Entry^.Value := '';
  if Entry^.Collection <> nil then
    DropCollection(Entry);
  FreeMem(Entry);
end;

procedure TShard.Remove(Entry: PEntry);
var
  Link: ^PEntry;
begin
  Link := @FBuckets[Entry^.Hash and QWord(High(FBuckets))];
  while Link^ <> Entry do
    Link := @Link^^.Next;
  Unlink(Link^);
end;

procedure TShard.Clear;
var
  Index: SizeInt;
begin
  for Index := 0 to High(FBuckets) do
    while FBuckets[Index] <> nil do
      Unlink(FBuckets[Index]);
  SetLength(FBuckets, LeastBuckets);
end;

{ Frees expired keys that nobody asks for, a slice of the table at a time. }
procedure TShard.Sweep;
var
  Step: Integer;
  Link: ^PEntry;
begin
  AdvanceTime;
  for Step := 1 to BucketsPerSweep do
  begin
    FSweepPosition := (FSweepPosition + 1) and (Length(FBuckets) - 1);
    Link := @FBuckets[FSweepPosition];
    while Link^ <> nil do
      if (Link^^.Expiry <> NoExpiry) and (Link^^.Expiry <= Time) then
        Unlink(Link^)
      else
        Link := @Link^^.Next;
    if Step = Length(FBuckets) then
      Break;
  end;
  if FExpiring > 0 then
    FSweeper.After(SweepIntervalMs);
end;

initialization
  Randomize;
  Secret.Start := Random(High(Int64));
  Secret.Factor := Random(High(Int64)) or 1;
end.
