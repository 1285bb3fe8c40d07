{ An index of names, as a PATRICIA trie (Knuth, 6.3). Finding or adding a name takes time in proportion to its length,
  whatever the others are: there is no hash to collide in, and no table to rebuild. Entries are only ever added, by one
  atomic write each, so all cores may use a trie at once. }
unit Services.Tries;

{$include anoa.inc}

interface

uses
  Services.Text;

type
  { Embedded in what is indexed. It is the leaf for its name, and also a fork on the way to that leaf. }
  PTrieEntry = ^TTrieEntry;
  TTrieEntry = record
  private
    { The first bit in which the names below differ. A link to an entry whose bit is no later leads to its leaf. }
    FBit: SizeInt;
    FBranches: array[Boolean] of PTrieEntry;
  public
    Name: TSpan;
  end;

  { All zeroes is empty. It owns neither entries nor names. }
  TTrie = record
  strict private
    FRoot: PTrieEntry;
    function Nearest(const Name: TSpan): PTrieEntry;
  public
    { Nil if there is none. }
    function Find(const Name: TSpan): PTrieEntry;
    { Returns the entry that has this name from now on: the one given, unless there was another. }
    function Add(Entry: PTrieEntry): PTrieEntry;
  end;

implementation

const
  { Each byte has a ninth bit, which is clear past a name's end. So no name is the beginning of another. }
  PresenceBit = 8;
  BitsPerPlace = 16;
  NoBit = -1;

function SymbolAt(const Name: TSpan; Place: SizeInt): Cardinal; inline;
begin
  if Place < Name.Count then
    Result := 1 shl PresenceBit + Ord(Name.Start[Place])
  else
    Result := 0;
end;

function HasBit(const Name: TSpan; Bit: SizeUInt): Boolean;
begin
  Result := Odd(SymbolAt(Name, Bit div BitsPerPlace) shr (PresenceBit - Bit mod BitsPerPlace));
end;

{ NoBit if they are equal. }
function FirstDifference(const A, B: TSpan): SizeInt;
var
  Place, Common: SizeInt;
  Difference: Cardinal;
begin
  Common := A.Count;
  if B.Count < Common then
    Common := B.Count;
  Place := 0;
  while (Place + SizeOf(QWord) <= Common) and (PQWord(A.Start + Place)^ = PQWord(B.Start + Place)^) do
    Inc(Place, SizeOf(QWord));
  while (Place < Common) and (A.Start[Place] = B.Start[Place]) do
    Inc(Place);
  Difference := SymbolAt(A, Place) xor SymbolAt(B, Place);
  if Difference = 0 then
    Result := NoBit
  else
    Result := Place * BitsPerPlace + PresenceBit - SizeInt(BsrDWord(Difference));
end;

{ An entry whose name begins like this one for as long as any does. Below a fork past the name's end, all do. }
function TTrie.Nearest(const Name: TSpan): PTrieEntry;
var
  Passed: SizeInt;
begin
  Passed := NoBit;
  Result := FRoot;
  while (Result <> nil) and (Result^.FBit > Passed) and (Result^.FBit < (Name.Count + 1) * BitsPerPlace) do
  begin
    Passed := Result^.FBit;
    Result := Result^.FBranches[HasBit(Name, Passed)];
  end;
end;

function TTrie.Find(const Name: TSpan): PTrieEntry;
begin
  Result := Nearest(Name);
  if (Result <> nil) and (FirstDifference(Name, Result^.Name) <> NoBit) then
    Result := nil;
end;

function TTrie.Add(Entry: PTrieEntry): PTrieEntry;
var
  Link: ^PTrieEntry;
  Below: PTrieEntry;
  Passed: SizeInt;
begin
  Entry^.FBit := NoBit;
  if (FRoot = nil) and (InterlockedCompareExchange(Pointer(FRoot), Entry, nil) = nil) then
    Exit(Entry);
  { It starts again if another core has put a fork at the same bit, or on the same link. }
  repeat
    Result := Nearest(Entry^.Name);
    Entry^.FBit := FirstDifference(Entry^.Name, Result^.Name);
    if Entry^.FBit = NoBit then
      Exit;
    Passed := NoBit;
    Link := @FRoot;
    Below := Link^;
    while (Below^.FBit > Passed) and (Below^.FBit < Entry^.FBit) do
    begin
      Passed := Below^.FBit;
      Link := @Below^.FBranches[HasBit(Entry^.Name, Passed)];
      Below := Link^;
    end;
    Entry^.FBranches[HasBit(Entry^.Name, Entry^.FBit)] := Entry;
    Entry^.FBranches[not HasBit(Entry^.Name, Entry^.FBit)] := Below;
  until (Below^.FBit <> Entry^.FBit) and (InterlockedCompareExchange(Pointer(Link^), Entry, Below) = Pointer(Below));
  Result := Entry;
end;

end.
