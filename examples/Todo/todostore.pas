{ The list itself. Handlers on all cores share it, and each waits for the disk, so a critical section guards it.

  In todos.jsonl the first line has the format's version and the last id given out. Every other line is an item as it
  was after a change, or an id and "deleted". }
unit TodoStore;

{$mode objfpc}{$H+}

interface

uses
  fpjson, SyncObjs, TodoJournal;

type
  { The caller owns every result. An unknown id raises EHttpError with 404. }
  TTodoStore = class
  strict private
    FLock: TCriticalSection;
    FJournal: TJournal;
    { In the order of their ids. }
    FItems: TJSONArray;
    FLastId: Int64;
    FVersionSeen: Boolean;
    procedure Restore(Line: TJSONObject);
    function Find(Id: Int64; out Index: Integer): Boolean;
    function Item(Id: Int64): TJSONObject;
    procedure Apply(Line: TJSONObject);
    procedure Compact;
    function Commit(Line: TJSONObject): TJSONObject;
  public
    constructor Create(const Folder: string);
    function All: TJSONData;
    function Get(Id: Int64): TJSONData;
    function Add(Values: TJSONObject): TJSONObject;
    function Change(Id: Int64; Values: TJSONObject): TJSONObject;
    procedure Delete(Id: Int64);
  end;

implementation

uses
  Classes, SysUtils, Anoa.Http;

const
  FormatVersion = 1;
  MaxItems = 10000;

function MakeItem(Id: Int64; Values: TJSONObject; const Title: TJSONStringType; Done: Boolean): TJSONObject;
begin
  Result := TJSONObject.Create(['id', Id]);
  Result.Add('title', Values.Get('title', Title));
  Result.Add('done', Values.Get('done', Done));
end;

constructor TTodoStore.Create(const Folder: string);
begin
  FLock := TCriticalSection.Create;
  FItems := TJSONArray.Create;
  FJournal := TJournal.Create(Folder + '/todos.jsonl');
  FJournal.Load(@Restore);
  Compact;
end;

procedure TTodoStore.Restore(Line: TJSONObject);
begin
  if not FVersionSeen then
  begin
    if Line.Get('version', 0) <> FormatVersion then
      raise EReadError.CreateFmt('the file is not of version %d', [FormatVersion]);
    FLastId := Line.Int64s['lastId'];
    FVersionSeen := True;
  end
  else if (Line.Find('id', jtNumber) <> nil) and (Line.Get('deleted', False) or
    ((Line.Find('title', jtString) <> nil) and (Line.Find('done', jtBoolean) <> nil))) then
    Apply(Line)
  else
    raise EReadError.Create('an item needs a number "id", a text "title", and "done" as true or false');
end;

{ Without that id, Index is where it belongs. }
function TTodoStore.Find(Id: Int64; out Index: Integer): Boolean;
var
  Limit, Middle: Integer;
begin
  Index := 0;
  Limit := FItems.Count;
  while Index < Limit do
  begin
    Middle := (Index + Limit) div 2;
    if FItems.Objects[Middle].Int64s['id'] < Id then
      Index := Middle + 1
    else
      Limit := Middle;
  end;
  Result := (Index < FItems.Count) and (FItems.Objects[Index].Int64s['id'] = Id);
end;

function TTodoStore.Item(Id: Int64): TJSONObject;
var
  Index: Integer;
begin
  if not Find(Id, Index) then
    raise EHttpError.Create(404, 'There is no such item');
  Result := FItems.Objects[Index];
end;

procedure TTodoStore.Apply(Line: TJSONObject);
var
  Index: Integer;
begin
  if Find(Line.Int64s['id'], Index) then
    FItems.Delete(Index);
  if not Line.Get('deleted', False) then
    FItems.Insert(Index, Line.Clone);
  if Line.Int64s['id'] > FLastId then
    FLastId := Line.Int64s['id'];
end;

procedure TTodoStore.Compact;
var
  Lines: TJSONArray;
begin
  Lines := TJSONArray(FItems.Clone);
  try
    Lines.Insert(0, TJSONObject.Create(['version', FormatVersion, 'lastId', FLastId]));
    FJournal.Replace(Lines);
  finally
    Lines.Free;
  end;
end;

{ To the disk first: what a client has seen must survive a crash. }
function TTodoStore.Commit(Line: TJSONObject): TJSONObject;
begin
  try
    if FJournal.LineCount > 2 * FItems.Count + 100 then
      Compact;
    FJournal.Append(Line);
    Apply(Line);
  except
    Line.Free;
    raise;
  end;
  Result := Line;
end;

function TTodoStore.All: TJSONData;
begin
  FLock.Acquire;
  try
    Result := FItems.Clone;
  finally
    FLock.Release;
  end;
end;

function TTodoStore.Get(Id: Int64): TJSONData;
begin
  FLock.Acquire;
  try
    Result := Item(Id).Clone;
  finally
    FLock.Release;
  end;
end;

function TTodoStore.Add(Values: TJSONObject): TJSONObject;
begin
  FLock.Acquire;
  try
    if FItems.Count >= MaxItems then
      raise EHttpError.Create(409, Format('The list is full with %d items', [MaxItems]));
    Result := Commit(MakeItem(FLastId + 1, Values, '', False));
  finally
    FLock.Release;
  end;
end;

function TTodoStore.Change(Id: Int64; Values: TJSONObject): TJSONObject;
begin
  FLock.Acquire;
  try
    Result := Commit(MakeItem(Id, Values, Item(Id).Strings['title'], Item(Id).Booleans['done']));
  finally
    FLock.Release;
  end;
end;

procedure TTodoStore.Delete(Id: Int64);
begin
  FLock.Acquire;
  try
    Commit(TJSONObject.Create(['id', Item(Id).Int64s['id'], 'deleted', True])).Free;
  finally
    FLock.Release;
  end;
end;

end.
