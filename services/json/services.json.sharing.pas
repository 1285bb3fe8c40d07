{ fpjson's containers own their values, yet people build a response from parts of the request without cloning them.
  This frees such a tree without freeing those parts twice, in time proportional to the two trees. }
unit Services.Json.Sharing;

{$include anoa.inc}

interface

uses
  fpjson;

{ Frees the nodes of Data that are not also nodes of Kept. }
procedure FreeUnshared(Data, Kept: TJSONData);

implementation

uses
  Services.Json.Nodes;

type
  { The slots of a tree, found by the node that each holds. Open addressing; at most half full. }
  TSlotIndex = record
    Slots: array of PSlot;
    function Home(Node: TJSONData): SizeInt;
    procedure AddTree(Root: PSlot);
    procedure Unlink(Kept: PSlot);
  end;

function ChildCount(Node: TJSONData): SizeInt;
begin
  Result := 0;
  if Node <> nil then
    Result := Node.Count;
end;

function SlotCount(Root: TJSONData): SizeInt;
var
  Index: SizeInt;
begin
  Result := 1;
  for Index := 0 to ChildCount(Root) - 1 do
    Inc(Result, SlotCount(SlotAt(Root, Index)^));
end;

function TSlotIndex.Home(Node: TJSONData): SizeInt;
const
  GoldenRatio = QWord($9E3779B97F4A7C15);
begin
  {$push}{$overflowchecks off}{$rangechecks off}
  Result := (PtrUInt(Node) * GoldenRatio) shr 32 * QWord(Length(Slots)) shr 32;
  {$pop}
end;

procedure TSlotIndex.AddTree(Root: PSlot);
var
  Index: SizeInt;
begin
  if Root^ = nil then
    Exit;
  Index := Home(Root^);
  while Slots[Index] <> nil do
    Index := (Index + 1) mod Length(Slots);
  Slots[Index] := Root;
  for Index := 0 to Root^.Count - 1 do
    AddTree(SlotAt(Root^, Index));
end;

{ Empties every slot that holds a node of the kept tree, but for that tree's own slots. }
procedure TSlotIndex.Unlink(Kept: PSlot);
var
  Index: SizeInt;
begin
  Index := Home(Kept^);
  while Slots[Index] <> nil do
  begin
    if (Slots[Index] <> Kept) and (Slots[Index]^ = Kept^) then
      Slots[Index]^ := nil;
    Index := (Index + 1) mod Length(Slots);
  end;
  for Index := 0 to ChildCount(Kept^) - 1 do
    Unlink(SlotAt(Kept^, Index));
end;

procedure FreeUnshared(Data, Kept: TJSONData);
var
  Index: TSlotIndex;
begin
  if Data = Kept then
    Exit;
  Index.Slots := nil;
  SetLength(Index.Slots, 2 * SlotCount(Data));
  Index.AddTree(@Data);
  Index.Unlink(@Kept);
  FreeTree(Data);
end;

end.
