{ Lists, sets, hashes and sorted sets. All four are members in the order of a rank: a list's position, a sorted set's
  score, or a set's hash. All but lists also find their members by name. }
unit Collections;

{$mode objfpc}{$H+}

interface

uses
  Classes, Avl_Tree;

type
  TValueKind = (NoValue, StringValue, ListValue, SetValue, HashValue, SortedSetValue);
  TEnd = (FirstEnd, LastEnd);

  TMember = class(TAVLTreeNode)
    Name, Value: RawByteString;
    Rank: Double;
    { The node in the other tree, or nil. }
    Named: TAVLTreeNode;
    function Next: TMember;
  end;

  TCollection = class
  strict private
    FByRank, FByName: TAVLTree;
    FKind: TValueKind;
    FBytes: SizeInt;
  public
    constructor Create(Kind: TValueKind);
    destructor Destroy; override;
    function Count: SizeInt;
    function Find(const Name: RawByteString): TMember;
    { Takes time in proportion to the distance from the nearer end. }
    function At(Index: SizeInt): TMember;
    function AtEnd(Side: TEnd): TMember;
    { Whether the name is new. Nothing changes if there is no memory. }
    function Put(const Name, Value: RawByteString; Rank: Double): Boolean;
    procedure Remove(Member: TMember);
    property Kind: TValueKind read FKind;
    { The memory that it takes. }
    property Bytes: SizeInt read FBytes;
  end;

const
  { The nodes, the strings' headers, and what the heap rounds up. }
  MemberOverheads: array[ListValue..SortedSetValue] of Integer = (112, 160, 192, 192);
  CollectionOverhead = 256;

implementation

uses
  Math, SysUtils;

function CompareNames(Name, Member: Pointer): Integer;
begin
  Result := Sign(CompareStr(RawByteString(Name), TMember(Member).Name));
end;

function ByName(A, B: Pointer): Integer;
begin
  Result := CompareNames(Pointer(TMember(A).Name), B);
end;

function ByRank(A, B: Pointer): Integer;
begin
  Result := Ord(TMember(A).Rank > TMember(B).Rank) - Ord(TMember(A).Rank < TMember(B).Rank);
  if Result = 0 then
    Result := ByName(A, B);
end;

{ The stock pool of nodes is one for all cores, and has no lock. }
function NewTree(Order: TListSortCompare): TAVLTree;
begin
  Result := TAVLTree.Create(Order);
  Result.SetNodeManager(nil);
end;

function TMember.Next: TMember;
begin
  Result := TMember(Successor);
end;

constructor TCollection.Create(Kind: TValueKind);
begin
  FKind := Kind;
  FBytes := CollectionOverhead;
  FByRank := NewTree(@ByRank);
  if Kind <> ListValue then
    FByName := NewTree(@ByName);
end;

destructor TCollection.Destroy;
begin
  FByName.Free;
  FByRank.Free;
  inherited Destroy;
end;

function TCollection.Count: SizeInt;
begin
  Result := FByRank.Count;
end;

function TCollection.Find(const Name: RawByteString): TMember;
var
  Node: TAVLTreeNode;
begin
  Result := nil;
  if FByName = nil then
    Exit;
  Node := FByName.FindKey(Pointer(Name), @CompareNames);
  if Node <> nil then
    Result := TMember(Node.Data);
end;

function TCollection.AtEnd(Side: TEnd): TMember;
begin
  if Side = FirstEnd then
    Result := TMember(FByRank.FindLowest)
  else
    Result := TMember(FByRank.FindHighest);
end;

function TCollection.At(Index: SizeInt): TMember;
var
  Step: SizeInt;
begin
  Result := AtEnd(TEnd(Index > Count div 2));
  if Index > Count div 2 then
    for Step := Count - 2 downto Index do
      Result := TMember(Result.Precessor)
  else
    for Step := 1 to Index do
      Result := Result.Next;
end;

function TCollection.Put(const Name, Value: RawByteString; Rank: Double): Boolean;
var
  Member, Former: TMember;
begin
  Member := TMember.Create;
  try
    if FByName <> nil then
      Member.Named := TAVLTreeNode.Create;
  except
    Member.Free;
    raise;
  end;
  Former := Find(Name);
  Result := Former = nil;
  if not Result then
    Remove(Former);
  Member.Data := Member;
  Member.Name := Name;
  Member.Value := Value;
  Member.Rank := Rank;
  FByRank.Add(Member);
  if FByName <> nil then
  begin
    Member.Named.Data := Member;
    FByName.Add(Member.Named);
  end;
  Inc(FBytes, MemberOverheads[FKind] + Length(Name) + Length(Value));
end;

procedure TCollection.Remove(Member: TMember);
begin
  Dec(FBytes, MemberOverheads[FKind] + Length(Member.Name) + Length(Member.Value));
  if FByName <> nil then
    FByName.Delete(Member.Named);
  FByRank.Delete(Member);
end;

end.
