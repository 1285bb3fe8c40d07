{ The list itself. Handlers on all cores share it, and each waits for the disk, so a critical section guards it.

  In todos.jsonl the first line has the format's version and the last id given out. Every other line is an item as it
  was after a change, or an id and "deleted". }
unit TodoStore;

{$mode objfpc}{$H+}{$modeswitch advancedrecords}

interface

uses
  fpjson, SyncObjs, TodoJournal;

type
  TItem = record
    Id: Int64;
    Title: string;
    Done: Boolean;
    function ToJson: TJSONObject;
  end;
  TItems = array of TItem;

  { An unknown id raises EHttpError with 404, and a full list with 409. A full disk raises EWriteError. }
  TTodoStore = class(TJournal)
  strict private type
    TAction = (Adding, Changing, Deleting);
  strict private
    FLock: TCriticalSection;
    { In the order of their ids. }
    FItems: TItems;
    FLastId, FBytes: Int64;
    FVersionSeen: Boolean;
    function Find(Id: Int64; out Index: Integer): Boolean;
    function Existing(Id: Int64): TItem;
    function Planned(Action: TAction; Id: Int64; Values: TJSONObject): TItem;
    function Commit(Action: TAction; Id: Int64; Values: TJSONObject): TItem;
  protected
    procedure Clear; override;
    procedure Apply(Line: TJSONObject); override;
    function StateLineCount: Integer; override;
    function StateLine(Index: Integer): TJSONObject; override;
  public
    constructor Create(const Folder: string);
    { The first Count items with a higher id. }
    function After(Id: Int64; Count: Integer): TItems;
    function Get(Id: Int64): TItem;
    function Add(Values: TJSONObject): TItem;
    function Change(Id: Int64; Values: TJSONObject): TItem;
    procedure Delete(Id: Int64);
  end;

implementation

uses
  Classes, SysUtils, Anoa.Guest, Anoa.Http, Anoa.Json;

const
  FormatVersion = 1;
  MaxItems = 10000;
  { What an item takes in memory beside its title. }
  ItemBytes = 64;

function TItem.ToJson: TJSONObject;
begin
  Result := TJSONObject.Create(['id', Id, 'title', Title, 'done', Done]);
end;

constructor TTodoStore.Create(const Folder: string);
begin
  FLock := TCriticalSection.Create;
  inherited Create(Folder + '/todos.jsonl');
end;

{ Without that id, Index is where it belongs. }
function TTodoStore.Find(Id: Int64; out Index: Integer): Boolean;
var
  Limit, Middle: Integer;
begin
  Index := 0;
  Limit := Length(FItems);
  while Index < Limit do
  begin
    Middle := (Index + Limit) div 2;
    if FItems[Middle].Id < Id then
      Index := Middle + 1
    else
      Limit := Middle;
  end;
  Result := (Index < Length(FItems)) and (FItems[Index].Id = Id);
end;

function TTodoStore.Existing(Id: Int64): TItem;
var
  Index: Integer;
begin
  if not Find(Id, Index) then
    raise EHttpError.Create(404, 'There is no such item');
  Result := FItems[Index];
end;

procedure TTodoStore.Clear;
begin
  FItems := nil;
  FLastId := 0;
  FBytes := 0;
  FVersionSeen := False;
end;

function ItemOf(Line: TJSONObject): TItem;
var
  HasId, HasValues: Boolean;
begin
  HasId := (Line.Find('id') is TJSONNumber) and (Frac(Line.Floats['id']) = 0);
  HasValues := (Line.Find('title') is TJSONString) and (Line.Find('done') is TJSONBoolean);
  if not HasId or not (HasValues or Line.Get('deleted', False)) then
    raise EReadError.Create('an item needs a whole number "id", a text "title", and "done" as true or false');
  Result.Id := Line.Int64s['id'];
  Result.Title := Line.Get('title', '');
  Result.Done := Line.Get('done', False);
end;

procedure TTodoStore.Apply(Line: TJSONObject);
var
  Item: TItem;
  Index: Integer;
begin
  if not FVersionSeen then
  begin
    if Line.Get('version', 0) <> FormatVersion then
      raise EReadError.CreateFmt('the file is not of version %d', [FormatVersion]);
    FLastId := Line.Int64s['lastId'];
    FVersionSeen := True;
    Exit;
  end;
  Item := ItemOf(Line);
  if Find(Item.Id, Index) then
    Dec(FBytes, ItemBytes + Length(FItems[Index].Title))
  else
    Insert(Item, FItems, Index);
  if Line.Get('deleted', False) then
    System.Delete(FItems, Index, 1)
  else
  begin
    FItems[Index] := Item;
    Inc(FBytes, ItemBytes + Length(Item.Title));
  end;
  if Item.Id > FLastId then
    FLastId := Item.Id;
end;

function TTodoStore.StateLineCount: Integer;
begin
  Result := 1 + Length(FItems);
end;

function TTodoStore.StateLine(Index: Integer): TJSONObject;
begin
  if Index = 0 then
    Result := TJSONObject.Create(['version', FormatVersion, 'lastId', FLastId])
  else
    Result := FItems[Index - 1].ToJson;
end;

{ The item as it will be. The list may take a quarter of the memory, so there is always enough to load it again. }
function TTodoStore.Planned(Action: TAction; Id: Int64; Values: TJSONObject): TItem;
var
  Growth: Int64;
begin
  if Action = Deleting then
    Exit(Existing(Id));
  if Action = Changing then
  begin
    Result := Existing(Id);
    Growth := -Length(Result.Title);
  end
  else
  begin
    Result := Default(TItem);
    Result.Id := FLastId + 1;
    Growth := ItemBytes;
  end;
  if Values.Find('title') <> nil then
    Result.Title := Values.Strings['title'];
  Result.Done := Values.Get('done', Result.Done);
  Inc(Growth, Length(Result.Title));
  if (Action = Adding) and (Length(FItems) >= MaxItems) then
    raise EHttpError.Create(409, Format('The list is full with %d items', [MaxItems]));
  if (Growth > 0) and (FBytes + Growth > TotalMemoryBytes div 4) then
    raise EHttpError.Create(409, 'The list is full: it takes a quarter of the guest''s memory');
end;

{ If another guest takes the turn, the change is planned again on what that one wrote. }
function TTodoStore.Commit(Action: TAction; Id: Int64; Values: TJSONObject): TItem;
var
  Saved: Boolean = False;
begin
  FLock.Acquire;
  try
    repeat
      CatchUp;
      CompactIfDue;
      Result := Planned(Action, Id, Values);
      if not FVersionSeen then
        TryAppend(StateLine(0))
      else if Action = Deleting then
        Saved := TryAppend(TJSONObject.Create(['id', Id, 'deleted', True]))
      else
        Saved := TryAppend(Result.ToJson);
    until Saved;
  finally
    FLock.Release;
  end;
end;

function TTodoStore.After(Id: Int64; Count: Integer): TItems;
var
  Index: Integer;
begin
  FLock.Acquire;
  try
    CatchUp;
    if Find(Id, Index) then
      Inc(Index);
    Result := Copy(FItems, Index, Count);
  finally
    FLock.Release;
  end;
end;

function TTodoStore.Get(Id: Int64): TItem;
begin
  FLock.Acquire;
  try
    CatchUp;
    Result := Existing(Id);
  finally
    FLock.Release;
  end;
end;

function TTodoStore.Add(Values: TJSONObject): TItem;
begin
  Result := Commit(Adding, 0, Values);
end;

function TTodoStore.Change(Id: Int64; Values: TJSONObject): TItem;
begin
  Result := Commit(Changing, Id, Values);
end;

procedure TTodoStore.Delete(Id: Int64);
begin
  Commit(Deleting, Id, nil);
end;

end.
