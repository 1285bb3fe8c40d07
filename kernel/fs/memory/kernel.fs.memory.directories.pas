{ The directories of the volume in memory. }
unit Kernel.Fs.Memory.Directories;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles, Kernel.Fs.Nodes, Kernel.Fs.Memory.Entries, Kernel.Fs.Memory.Files;

type
  PMemoryDirectory = ^TMemoryDirectory;
  TMemoryDirectory = object(TMemoryNode)
  strict private
    FEntries: TEntries;
    procedure Drop(Entry: PEntry);
    function CheckRemoval(Child: PMemoryNode; AsDirectory: Boolean): TOutcome;
  public
    { Gives a name to the node and takes over the reference, even if it fails. Nil stands for a want of space. }
    function Adopt(const Name: TName; Child: PMemoryNode): TOutcome;
    function Lookup(const Name: TName; out Child: PNode): TOutcome; virtual;
    function List(var Cursor: TListingCursor; Sink: TEntrySink): TOutcome; virtual;
    function CreateFile(const Name: TName; APermissions: Word; Modes: TFileModes; out Opened: PNode): TOutcome; virtual;
    function CreateDirectory(const Name: TName; APermissions: Word): TOutcome; virtual;
    function CreateSymbolicLink(const Name: TName; Target: PChar): TOutcome; virtual;
    function CreateHardLink(const Name: TName; Existing: PNode): TOutcome; virtual;
    function Remove(const Name: TName; AsDirectory: Boolean): TOutcome; virtual;
    function Rename(const Name: TName; NewParent: PNode; const NewName: TName): TOutcome; virtual;
  end;

{ Nil if there is no space. }
function NewMemoryDirectory(Permissions: Word): PMemoryDirectory;

implementation

uses
  Kernel.Random, Kernel.Fs.Memory.Space;

function NewMemoryDirectory(Permissions: Word): PMemoryDirectory;
begin
  Result := TakeObject(SizeOf(TMemoryDirectory));
  if Result <> nil then
    Result^.Init(DirectoryFile, Permissions);
end;

function TMemoryDirectory.Adopt(const Name: TName; Child: PMemoryNode): TOutcome;
begin
  if Child = nil then
    Exit(NoSpaceLeft);
  if Links = 0 then
    Result := NoSuchFile
  else if FEntries.Find(Name) <> nil then
    Result := AlreadyExists
  else if not FEntries.Add(Name, Child, Lo(RandomQWord)) then
    Result := NoSpaceLeft
  else
  begin
    Inc(Child^.Links);
    Touch;
    Exit(Done);
  end;
  Child^.Release;
end;

procedure Unname(Child: PMemoryNode);
begin
  Dec(Child^.Links);
  Child^.Release;
end;

procedure TMemoryDirectory.Drop(Entry: PEntry);
begin
  Unname(Entry^.Value);
  FEntries.Remove(Entry);
  Touch;
end;

function TMemoryDirectory.Lookup(const Name: TName; out Child: PNode): TOutcome;
var
  Entry: PEntry;
begin
  Child := nil;
  Entry := FEntries.Find(Name);
  if Entry = nil then
    Exit(NoSuchFile);
  Child := PNode(Entry^.Value)^.Retained;
  Result := Done;
end;

function TMemoryDirectory.List(var Cursor: TListingCursor; Sink: TEntrySink): TOutcome;
const
  Dots: array[0..1] of string[2] = ('.', '..');
var
  Entry: PEntry;
begin
  Result := Done;
  while Cursor.Offset < Length(Dots) do
  begin
    if not Sink(Dots[Cursor.Offset], DirectoryFile, Identity) then
      Exit;
    Inc(Cursor.Offset);
  end;
  repeat
    Entry := FEntries.After(Cursor.LastName);
    if (Entry = nil) or not Sink(Entry^.Name, PNode(Entry^.Value)^.Kind, PNode(Entry^.Value)^.Identity) then
      Exit;
    Cursor.LastName := Entry^.Name;
  until False;
end;

{$push}{$warn 5024 off: a file in memory is the same in every mode}
function TMemoryDirectory.CreateFile(const Name: TName; APermissions: Word; Modes: TFileModes;
  out Opened: PNode): TOutcome;
begin
  Opened := NewMemoryFile(APermissions);
  Result := Adopt(Name, PMemoryNode(Opened));
  if Result = Done then
    Opened^.Retained;
end;
{$pop}

function TMemoryDirectory.CreateDirectory(const Name: TName; APermissions: Word): TOutcome;
begin
  Result := Adopt(Name, NewMemoryDirectory(APermissions));
end;

function TMemoryDirectory.CreateSymbolicLink(const Name: TName; Target: PChar): TOutcome;
begin
  Result := Adopt(Name, NewMemoryLink(Target));
end;

function TMemoryDirectory.CreateHardLink(const Name: TName; Existing: PNode): TOutcome;
begin
  Result := Adopt(Name, PMemoryNode(Existing^.Retained));
end;

function TMemoryDirectory.CheckRemoval(Child: PMemoryNode; AsDirectory: Boolean): TOutcome;
begin
  if AsDirectory and (Child^.Kind <> DirectoryFile) then
    Result := NotADirectory
  else if not AsDirectory and (Child^.Kind = DirectoryFile) then
    Result := IsADirectory
  else if AsDirectory and not PMemoryDirectory(Child)^.FEntries.IsEmpty then
    Result := DirectoryNotEmpty
  else
    Result := Done;
end;

function TMemoryDirectory.Remove(const Name: TName; AsDirectory: Boolean): TOutcome;
var
  Entry: PEntry;
begin
  Entry := FEntries.Find(Name);
  if Entry = nil then
    Exit(NoSuchFile);
  Result := CheckRemoval(Entry^.Value, AsDirectory);
  if Result = Done then
    Drop(Entry);
end;

function TMemoryDirectory.Rename(const Name: TName; NewParent: PNode; const NewName: TName): TOutcome;
var
  Target: PMemoryDirectory absolute NewParent;
  Entry, Replaced: PEntry;
  Moved: PMemoryNode;
begin
  Entry := FEntries.Find(Name);
  if Entry = nil then
    Exit(NoSuchFile);
  Moved := Entry^.Value;
  Replaced := Target^.FEntries.Find(NewName);
  if Replaced = nil then
    Result := Target^.CreateHardLink(NewName, Moved)
  else if Replaced^.Value = Moved then
    Exit(Done)
  else
  begin
    Result := CheckRemoval(Replaced^.Value, Moved^.Kind = DirectoryFile);
    if Result <> Done then
      Exit;
    Unname(Replaced^.Value);
    Replaced^.Value := Moved^.Retained;
    Inc(Moved^.Links);
    Target^.Touch;
  end;
  if Result = Done then
    Drop(Entry);
end;

end.
