{ The names in one directory, in order: a treap. Each operation takes logarithmic time, and a listing can go on from
  its last name whatever was added or removed meanwhile. }
unit Kernel.Fs.Tmpfs.Entries;

{$include kernel.inc}

interface

type
  PEntry = ^TEntry;
  TEntry = record
  private
    FBefore, FAfter: PEntry;
    FPriority: DWord;
  public
    Value: Pointer;
    { Only as much of it is allocated as is used. }
    Name: string;
  end;

  { All zeroes is an empty directory. }
  TEntries = record
  strict private
    FRoot: PEntry;
    function LinkTo(const Name: string): PPointer;
  public
    function IsEmpty: Boolean;
    function Find(const Name: string): PEntry;
    { The first entry after this name, or nil. }
    function After(const Name: string): PEntry;
    { The name must be new, and the priority random. False if there is no space. }
    function Add(const Name: string; Value: Pointer; Priority: DWord): Boolean;
    procedure Remove(Entry: PEntry);
  end;

implementation

uses
  Kernel.Fs.Tmpfs.Space;

function EntrySize(const Name: string): SizeInt;
begin
  Result := SizeOf(TEntry) - High(Name) + Length(Name);
end;

{ Parts a tree into the names before this one and those after it. }
procedure Split(Tree: PEntry; const Name: string; out Before, After: PEntry);
begin
  if Tree = nil then
  begin
    Before := nil;
    After := nil;
  end
  else if Tree^.Name < Name then
  begin
    Before := Tree;
    Split(Tree^.FAfter, Name, Tree^.FAfter, After);
  end
  else
  begin
    After := Tree;
    Split(Tree^.FBefore, Name, Before, Tree^.FBefore);
  end;
end;

function Join(Before, After: PEntry): PEntry;
begin
  if Before = nil then
    Exit(After);
  if After = nil then
    Exit(Before);
  if Before^.FPriority > After^.FPriority then
  begin
    Result := Before;
    Result^.FAfter := Join(Before^.FAfter, After);
  end
  else
  begin
    Result := After;
    Result^.FBefore := Join(Before, After^.FBefore);
  end;
end;

function TEntries.LinkTo(const Name: string): PPointer;
begin
  Result := @FRoot;
  while (Result^ <> nil) and (PEntry(Result^)^.Name <> Name) do
    if Name < PEntry(Result^)^.Name then
      Result := @PEntry(Result^)^.FBefore
    else
      Result := @PEntry(Result^)^.FAfter;
end;

function TEntries.IsEmpty: Boolean;
begin
  Result := FRoot = nil;
end;

function TEntries.Find(const Name: string): PEntry;
begin
  Result := LinkTo(Name)^;
end;

function TEntries.After(const Name: string): PEntry;
var
  Entry: PEntry;
begin
  Result := nil;
  Entry := FRoot;
  while Entry <> nil do
    if Name < Entry^.Name then
    begin
      Result := Entry;
      Entry := Entry^.FBefore;
    end
    else
      Entry := Entry^.FAfter;
end;

function TEntries.Add(const Name: string; Value: Pointer; Priority: DWord): Boolean;
var
  Entry, Earlier, Later: PEntry;
begin
  Entry := TakeObject(EntrySize(Name));
  Result := Entry <> nil;
  if not Result then
    Exit;
  Entry^.FPriority := Priority;
  Entry^.Value := Value;
  Move(Name, Entry^.Name, Length(Name) + 1);
  Split(FRoot, Name, Earlier, Later);
  FRoot := Join(Join(Earlier, Entry), Later);
end;

procedure TEntries.Remove(Entry: PEntry);
begin
  LinkTo(Entry^.Name)^ := Join(Entry^.FBefore, Entry^.FAfter);
  ReturnObject(Entry, EntrySize(Entry^.Name));
end;

end.
