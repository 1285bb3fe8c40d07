{ What the commands on lists, sets, hashes and sorted sets do with their collection. }
unit Members;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Redis.Server, Collections;

type
  TMemberAction = (PushFirst, PushLast, PutMembers, PopFirst, PopLast, RemoveMembers, FetchMember, FetchRange,
    CountMembers);
  TItems = array of RawByteString;

const
  Growing = [PushFirst, PushLast, PutMembers];
  { So many arguments make one member. }
  Widths: array[ListValue..SortedSetValue] of Integer = (1, 1, 2, 2);

function TryToScore(const Argument: TRedisArgument; out Score: Double): Boolean;
{ The most that a collection can grow by these arguments. }
function GrowthBy(Kind: TValueKind; Arguments: PRedisArgument; Count: SizeInt): SizeInt;
{ The arguments follow the key, and have been checked. Gives a count, or else items. }
function Apply(Action: TMemberAction; Collection: TCollection; Arguments: PRedisArgument; Count: SizeInt;
  var Items: TItems): Int64;

implementation

uses
  Math, Shards;

function TryToScore(const Argument: TRedisArgument; out Score: Double): Boolean;
var
  Wide: Extended;
  Mistake: Integer;
  Former: TFPUExceptionMask;
begin
  Former := SetExceptionMask([Low(TFPUException)..High(TFPUException)]);
  Val(Argument.ToString, Wide, Mistake);
  Score := Wide;
  Result := (Argument.Size > 0) and (Mistake = 0) and not IsNan(Score);
  ClearExceptions(False);
  SetExceptionMask(Former);
end;

function GrowthBy(Kind: TValueKind; Arguments: PRedisArgument; Count: SizeInt): SizeInt;
var
  Index: SizeInt;
begin
  Result := CollectionOverhead;
  for Index := 0 to Count - 1 do
    Inc(Result, MemberOverheads[Kind] div Widths[Kind] + Arguments[Index].Size);
end;

procedure Push(List: TCollection; Side: TEnd; const Name: RawByteString);
const
  Outwards: array[TEnd] of Integer = (-1, 1);
begin
  if List.Count = 0 then
    List.Put(Name, '', 0)
  else
    List.Put(Name, '', List.AtEnd(Side).Rank + Outwards[Side]);
end;

function Put(Collection: TCollection; First: PRedisArgument): Boolean;
var
  Score: Double;
begin
  case Collection.Kind of
    SetValue: Result := Collection.Put(First^.ToString, '', Lo(HashOf(First^)));
    HashValue: Result := Collection.Put(First^.ToString, First[1].ToString, 0);
  else
    Result := TryToScore(First^, Score) and Collection.Put(First[1].ToString, First^.ToString, Score);
  end;
end;

function ItemsFrom(Member: TMember; Count: SizeInt; WithValues: Boolean): TItems;
var
  Index: SizeInt;
begin
  Result := nil;
  SetLength(Result, Count shl Ord(WithValues));
  for Index := 0 to Count - 1 do
  begin
    Result[Index shl Ord(WithValues)] := Member.Name;
    if WithValues then
      Result[2 * Index + 1] := Member.Value;
    Member := Member.Next;
  end;
end;

{ Without arguments it is all. A negative index counts from the end. }
function Range(Collection: TCollection; Arguments: PRedisArgument; Count: SizeInt): TItems;
var
  Bounds: array[0..1] of Int64 = (0, -1);
  Index: Integer;
begin
  for Index := 0 to 1 do
  begin
    if Count > 0 then
      Arguments[Index].TryToInt64(Bounds[Index]);
    if Bounds[Index] < 0 then
      Inc(Bounds[Index], Collection.Count);
  end;
  Bounds[0] := Max(Bounds[0], 0);
  Bounds[1] := Min(Bounds[1], Collection.Count - 1);
  Result := nil;
  if Bounds[0] <= Bounds[1] then
    Result := ItemsFrom(Collection.At(Bounds[0]), Bounds[1] - Bounds[0] + 1, Collection.Kind = HashValue);
end;

function Apply(Action: TMemberAction; Collection: TCollection; Arguments: PRedisArgument; Count: SizeInt;
  var Items: TItems): Int64;
const
  Sides: array[Boolean] of TEnd = (FirstEnd, LastEnd);
var
  Index: SizeInt;
  Member: TMember;
begin
  Result := 0;
  case Action of
    PushFirst, PushLast:
      for Index := 0 to Count - 1 do
        Push(Collection, Sides[Action = PushLast], Arguments[Index].ToString);
    PutMembers:
      for Index := 0 to Count div Widths[Collection.Kind] - 1 do
        Inc(Result, Ord(Put(Collection, Arguments + Index * Widths[Collection.Kind])));
    PopFirst, PopLast:
      begin
        Member := Collection.AtEnd(Sides[Action = PopLast]);
        Items := ItemsFrom(Member, 1, Collection.Kind = SortedSetValue);
        Collection.Remove(Member);
      end;
    RemoveMembers, FetchMember:
      for Index := 0 to Count - 1 do
      begin
        Member := Collection.Find(Arguments[Index].ToString);
        if Member = nil then
          Continue;
        Inc(Result);
        if Action = RemoveMembers then
          Collection.Remove(Member)
        else
          Items := [Member.Value];
      end;
    FetchRange: Items := Range(Collection, Arguments, Count);
  end;
  if Action in [PushFirst, PushLast, CountMembers] then
    Result := Collection.Count;
end;

end.
