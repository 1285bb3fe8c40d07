{ Frees trees, at a pace. Programs often free or send again what SendJson has freed, so the outer arrays and objects of
  such a tree leave a tombstone for a while, which raises an error that says so. }
unit Services.Json.Freeing;

{$include anoa.inc}

interface

uses
  fpjson, Services.Pace;

const
  { The value that was sent, and those directly in it. }
  SentLevels = 2;

{ The containers of that many levels leave tombstones. Node may be nil. }
procedure FreeTree(Node: TJSONData; var Pace: TPace; MarkedLevels: Integer = 0);

implementation

uses
  SysUtils, Anoa.Cores, Services.Json.Containers;

type
  TTombstone = class(TJSONObject)
  protected
    function GetCount: Integer; override;
    function GetAsJSON: TJSONStringType; override;
  public
    procedure BeforeDestruction; override;
    class function JSONType: TJSONType; override;
    function Clone: TJSONData; override;
  end;

  { One that the program is known to hold. It is never freed. }
  TLastingTombstone = class(TTombstone);

  PCemetery = ^TCemetery;
  TCemetery = record
    Oldest: SizeUInt;
    Graves: array[0..254] of TJSONData;
  end;

var
  Cemeteries: specialize TPerCore<PCemetery>;

procedure RejectUse; noreturn;
begin
  raise EInvalidOpException.Create('SendJson has freed this JSON value: do not free it yourself, and send a Clone ' +
    'of a value that you keep');
end;

{$push}
{$warn 5033 off: they never return}
function TTombstone.GetCount: Integer;
begin
  RejectUse;
end;

function TTombstone.GetAsJSON: TJSONStringType;
begin
  RejectUse;
end;

class function TTombstone.JSONType: TJSONType;
begin
  RejectUse;
end;

function TTombstone.Clone: TJSONData;
begin
  RejectUse;
end;
{$pop}

procedure TTombstone.BeforeDestruction;
begin
  RejectUse;
end;

{ Nil if there is no memory for it: freeing must not fail. }
function NewCemetery: PCemetery;
begin
  try
    Result := AllocMem(SizeOf(TCemetery));
  except
    Result := nil;
  end;
end;

{ An object begins with its class. }
procedure Bury(Container: TJSONData);
var
  Own: ^PCemetery;
  Grave: ^TJSONData;
begin
  Own := Cemeteries.Local;
  if Own^ = nil then
    Own^ := NewCemetery;
  if Own^ = nil then
  begin
    Container.Free;
    Exit;
  end;
  Grave := @Own^^.Graves[Own^^.Oldest];
  Own^^.Oldest := (Own^^.Oldest + 1) mod Length(Own^^.Graves);
  if (Grave^ <> nil) and (PClass(Grave^)^ = TTombstone) then
    FreeMem(Pointer(Grave^));
  FreeContents(Container);
  PClass(Container)^ := TTombstone;
  Grave^ := Container;
end;

procedure FreeTree(Node: TJSONData; var Pace: TPace; MarkedLevels: Integer);
var
  Index: Integer;
begin
  Pace.Spend(ObjectSteps);
  if Node = nil then
    Exit;
  if IsStockContainer(Node) then
  begin
    Disown(Node);
    for Index := 0 to Node.Count - 1 do
      FreeTree(Node.Items[Index], Pace, MarkedLevels - 1);
    if MarkedLevels > 0 then
      Bury(Node)
    else
      Node.Free;
  end
  else if (PClass(Node)^ = TTombstone) or (PClass(Node)^ = TLastingTombstone) then
    PClass(Node)^ := TLastingTombstone
  else
    Node.Free;
end;

end.
