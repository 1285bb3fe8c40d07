{ fpjson's containers own their values, yet people build a response from parts of the request without cloning them.
  This frees such a tree without freeing those parts, in time proportional to the two trees.

  A container lets go of a value only by Extract, which takes time in proportion to the container, and so the square
  of that for all its values. Instead, the nodes to be kept change for the moment to a class that ignores Free. }
unit Services.Json.Sharing;

{$include anoa.inc}

interface

uses
  Contnrs, fpjson, Services.Pace;

type
  { A tree as it is now, for another that may have borrowed from it and will outlast changes to it. }
  TSnapshot = class
  strict private
    FRoot: TJSONData;
    { By the address of the original. }
    FCopies: TFPHashList;
    procedure Note(Original, Copied: TJSONData);
  public
    constructor Create(Original: TJSONData);
    destructor Destroy; override;
    { Nil unless that was a node of the original. It does not look at the node, which may be gone. }
    function CopyOf(Node: TJSONData): TJSONData;
    { Makes a tree borrow from the snapshot instead. }
    procedure Redirect(var Node: TJSONData; var Pace: TPace);
    property Root: TJSONData read FRoot;
  end;

{ It stops counting once it is past Most. }
function NodeCount(Node: TJSONData; Most: SizeInt; var Pace: TPace): SizeInt;
{ Frees the nodes of Data that are not also nodes of Kept, as sent ones. Either may be nil. }
procedure FreeUnshared(Data, Kept: TJSONData; var Pace: TPace);

implementation

uses
  Services.Json.Containers, Services.Json.Freeing;

type
  TPinnedNode = class abstract(TJSONData)
    procedure FreeInstance; override;
  end;

procedure TPinnedNode.FreeInstance;
begin
end;

function NodeCount(Node: TJSONData; Most: SizeInt; var Pace: TPace): SizeInt;
var
  Index: Integer;
begin
  if Node = nil then
    Exit(0);
  Pace.Spend(ObjectSteps);
  Result := 1;
  for Index := 0 to Node.Count - 1 do
    if Result > Most then
      Exit
    else
      Inc(Result, NodeCount(Node.Items[Index], Most - Result, Pace));
end;

{ Saves the nodes' own classes from Saved on, each parent's before its children's. An object begins with its class. }
procedure Pin(Node: TJSONData; var Saved: PClass; var Pace: TPace);
var
  Index: Integer;
begin
  if (Node = nil) or (Node.ClassType = TPinnedNode) then
    Exit;
  Pace.Spend(ObjectSteps);
  Saved^ := Node.ClassType;
  Inc(Saved);
  for Index := 0 to Node.Count - 1 do
    Pin(Node.Items[Index], Saved, Pace);
  PClass(Node)^ := TPinnedNode;
end;

procedure Unpin(Node: TJSONData; var Saved: PClass; var Pace: TPace);
var
  Index: Integer;
begin
  if (Node = nil) or (Node.ClassType <> TPinnedNode) then
    Exit;
  Pace.Spend(ObjectSteps);
  PClass(Node)^ := Saved^;
  Inc(Saved);
  for Index := 0 to Node.Count - 1 do
    Unpin(Node.Items[Index], Saved, Pace);
end;

procedure FreeAround(Data, Kept: TJSONData; var Pace: TPace);
var
  Classes, Next: PClass;
begin
  Classes := GetMem(NodeCount(Kept, High(SizeInt), Pace) * SizeOf(TClass));
  Next := Classes;
  Pin(Kept, Next, Pace);
  try
    FreeTree(Data, Pace, SentLevels);
  finally
    Next := Classes;
    Unpin(Kept, Next, Pace);
    FreeMem(Classes);
  end;
end;

procedure FreeUnshared(Data, Kept: TJSONData; var Pace: TPace);
begin
  if Kept = nil then
    FreeTree(Data, Pace, SentLevels)
  else if Data <> Kept then
    FreeAround(Data, Kept, Pace);
end;

function KeyOf(Node: TJSONData): ShortString;
begin
  SetString(Result, PChar(@Node), SizeOf(Node));
end;

procedure TSnapshot.Note(Original, Copied: TJSONData);
var
  Index: Integer;
begin
  FCopies.Add(KeyOf(Original), Copied);
  for Index := 0 to Original.Count - 1 do
    Note(Original.Items[Index], Copied.Items[Index]);
end;

constructor TSnapshot.Create(Original: TJSONData);
begin
  FCopies := TFPHashList.Create;
  FRoot := Original.Clone;
  Note(Original, FRoot);
end;

destructor TSnapshot.Destroy;
begin
  FRoot.Free;
  FCopies.Free;
end;

function TSnapshot.CopyOf(Node: TJSONData): TJSONData;
begin
  Result := TJSONData(FCopies.Find(KeyOf(Node)));
end;

procedure TSnapshot.Redirect(var Node: TJSONData; var Pace: TPace);
var
  Index: Integer;
  Value: TJSONData;
begin
  Pace.Spend(ObjectSteps);
  Value := CopyOf(Node);
  if Value <> nil then
    Node := Value
  else if (Node is TJSONArray) or (Node is TJSONObject) then
    for Index := 0 to Node.Count - 1 do
      Redirect(PlaceOf(Node, Index)^, Pace);
end;

end.
