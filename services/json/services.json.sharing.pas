{ fpjson's containers own their values, yet people build a response from parts of the request without cloning them.
  This frees such a tree without freeing those parts, in time proportional to the two trees.

  A container lets go of a value only by Extract, which takes time in proportion to the container, and so the square
  of that for all its values. Instead, the nodes to be kept change for the moment to a class that ignores Free. }
unit Services.Json.Sharing;

{$include anoa.inc}

interface

uses
  fpjson;

{ Frees the nodes of Data that are not also nodes of Kept. Either may be nil. }
procedure FreeUnshared(Data, Kept: TJSONData);

implementation

type
  TPinnedNode = class abstract(TJSONData)
    procedure FreeInstance; override;
  end;

procedure TPinnedNode.FreeInstance;
begin
end;

function NodeCount(Node: TJSONData): SizeInt;
var
  Index: Integer;
begin
  if Node = nil then
    Exit(0);
  Result := 1;
  for Index := 0 to Node.Count - 1 do
    Inc(Result, NodeCount(Node.Items[Index]));
end;

{ Saves the nodes' own classes from Saved on, each parent's before its children's. An object begins with its class. }
procedure Pin(Node: TJSONData; var Saved: PClass);
var
  Index: Integer;
begin
  if (Node = nil) or (Node.ClassType = TPinnedNode) then
    Exit;
  Saved^ := Node.ClassType;
  Inc(Saved);
  for Index := 0 to Node.Count - 1 do
    Pin(Node.Items[Index], Saved);
  PClass(Node)^ := TPinnedNode;
end;

procedure Unpin(Node: TJSONData; var Saved: PClass);
var
  Index: Integer;
begin
  if (Node = nil) or (Node.ClassType <> TPinnedNode) then
    Exit;
  PClass(Node)^ := Saved^;
  Inc(Saved);
  for Index := 0 to Node.Count - 1 do
    Unpin(Node.Items[Index], Saved);
end;

procedure FreeAround(Data, Kept: TJSONData);
var
  Classes, Next: PClass;
begin
  Classes := GetMem(NodeCount(Kept) * SizeOf(TClass));
  Next := Classes;
  Pin(Kept, Next);
  try
    Data.Free;
  finally
    Next := Classes;
    Unpin(Kept, Next);
    FreeMem(Classes);
  end;
end;

procedure FreeUnshared(Data, Kept: TJSONData);
begin
  if Kept = nil then
    Data.Free
  else if Data <> Kept then
    FreeAround(Data, Kept);
end;

end.
