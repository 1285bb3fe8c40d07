{ The store behind both servers. A request is one datagram, and so is its reply:

    SET key value   OK, or FULL
    GET key         VALUE value, or NONE
    DEL key         OK, or NONE
    anything else   ERROR }
unit KeyValueStore;

{$mode objfpc}{$H+}

interface

const
  StorePort = 11211;
  { What fits into one Ethernet frame. }
  MaxMessage = 1472;
  MaxKeys = 65536;
  MaxStoredBytes = 32 * 1024 * 1024;

{ Writes the reply over the request, in a buffer of MaxMessage bytes, and returns its length. For one core. }
function Answer(Message: PChar; Size: SizeInt): SizeInt;

implementation

type
  PPEntry = ^PEntry;
  PEntry = ^TEntry;
  { The key and the value follow it. }
  TEntry = record
    Next: PEntry;
    KeySize, ValueSize: Word;
  end;

const
  VerbSize = Length('GET ');
  Found = 'VALUE ';
  FnvPrime = 16777619;

var
  Buckets: array[Word] of PEntry;
  KeyCount, StoredBytes: SizeInt;
  { So that clients cannot know which keys share a bucket. }
  Seed: DWord;

{ The pointer to the key's entry, or the nil at the end of its chain. }
function LinkTo(Key: PChar; Size: SizeInt): PPEntry;
var
  Hash: DWord;
  Index: SizeInt;
begin
  Hash := Seed;
  for Index := 0 to Size - 1 do
    Hash := DWord(QWord(Hash xor Ord(Key[Index])) * FnvPrime);
  Result := @Buckets[Hi(Hash) xor Lo(Hash)];
  while (Result^ <> nil) and ((Result^^.KeySize <> Size) or (CompareByte(Result^[1], Key^, Size) <> 0)) do
    Result := @Result^^.Next;
end;

function Remove(Link: PPEntry): Boolean;
var
  Entry: PEntry;
begin
  Entry := Link^;
  if Entry = nil then
    Exit(False);
  Link^ := Entry^.Next;
  Dec(KeyCount);
  Dec(StoredBytes, Entry^.KeySize + Entry^.ValueSize);
  FreeMem(Entry);
  Result := True;
end;

function Store(Link: PPEntry; Key: PChar; KeySize, ValueSize: SizeInt): Boolean;
var
  Entry: PEntry;
begin
  if ((Link^ = nil) and (KeyCount = MaxKeys)) or (StoredBytes + KeySize + ValueSize > MaxStoredBytes) then
    Exit(False);
  Remove(Link);
  Entry := GetMem(SizeOf(TEntry) + KeySize + ValueSize);
  Entry^.KeySize := KeySize;
  Entry^.ValueSize := ValueSize;
  Move(Key^, Entry[1], KeySize);
  Move(Key[KeySize + 1], PChar(Entry + 1)[KeySize], ValueSize);
  Entry^.Next := Link^;
  Link^ := Entry;
  Inc(KeyCount);
  Inc(StoredBytes, KeySize + ValueSize);
  Result := True;
end;

function Answer(Message: PChar; Size: SizeInt): SizeInt;

  function HasVerb(Verb: PChar): Boolean;
  begin
    Result := PDWord(Message)^ = PDWord(Verb)^;
  end;

  function Reply(const Text: ShortString): SizeInt;
  begin
    Move(Text[1], Message^, Length(Text));
    Result := Length(Text);
  end;

var
  Key: PChar;
  KeySize, ValueSize: SizeInt;
  Link: PPEntry;
begin
  if (Size <= VerbSize) or (Size > MaxMessage) then
    Exit(Reply('ERROR'));
  Key := Message + VerbSize;
  KeySize := IndexByte(Key^, Size - VerbSize, Ord(' '));
  if KeySize < 0 then
    KeySize := Size - VerbSize;
  ValueSize := Size - VerbSize - KeySize - 1;
  if (KeySize = 0) or (HasVerb('SET ') <> (ValueSize >= 0)) then
    Exit(Reply('ERROR'));
  Link := LinkTo(Key, KeySize);
  if HasVerb('SET ') then
  begin
    if Store(Link, Key, KeySize, ValueSize) then
      Exit(Reply('OK'));
    Result := Reply('FULL');
  end
  else if not HasVerb('GET ') and not HasVerb('DEL ') then
    Result := Reply('ERROR')
  else if Link^ = nil then
    Result := Reply('NONE')
  else if HasVerb('DEL ') and Remove(Link) then
    Result := Reply('OK')
  else
  begin
    Move(PChar(Link^ + 1)[KeySize], Message[Length(Found)], Link^^.ValueSize);
    Result := Reply(Found) + Link^^.ValueSize;
  end;
end;

initialization
  Randomize;
  Seed := Random(High(LongInt));
end.
