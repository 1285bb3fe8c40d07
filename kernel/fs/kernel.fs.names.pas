{ The operations that make, open, move and remove names, with the rules that hold on every volume.
  Any core may call them. }
unit Kernel.Fs.Names;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles;

type
  TOpenOption = (CreateIfMissing, FailIfExisting, MakeEmpty, OnlyDirectory, RefuseLink);
  TOpenOptions = set of TOpenOption;

function OpenPath(Path: PChar; Modes: TFileModes; Options: TOpenOptions; Permissions: Word;
  out OpenFile: POpenFile): TOutcome;
function MakeDirectory(Path: PChar; Permissions: Word): TOutcome;
function MakeSymbolicLink(Target, Path: PChar): TOutcome;
function MakeHardLink(ExistingPath, Path: PChar): TOutcome;
function RemovePath(Path: PChar; AsDirectory: Boolean): TOutcome;
function RenamePath(OldPath, NewPath: PChar): TOutcome;

implementation

uses
  Kernel.Mem.Objects, Kernel.Fs.Nodes, Kernel.Fs.Mounts, Kernel.Fs.Walks, Kernel.Fs.NodeFiles;

function CheckNewName(var Walk: TWalk; ForDirectory: Boolean): TOutcome;
begin
  if Walk.Node <> nil then
    Result := AlreadyExists
  else if Walk.EndsInSlash and not ForDirectory then
    Result := NoSuchFile
  else if Walk.Parent^.Volume^.ReadOnly then
    Result := ReadOnlyFileSystem
  else
    Result := Done;
end;

function CheckOpen(var Walk: TWalk; Modes: TFileModes; Options: TOpenOptions): TOutcome;
var
  Changes: Boolean;
begin
  Changes := (ForWriting in Modes) or (MakeEmpty in Options);
  if (CreateIfMissing in Options) and Walk.EndsInSlash and Walk.EndsInName then
    Result := IsADirectory
  else if Walk.Node = nil then
    if CreateIfMissing in Options then
      Result := CheckNewName(Walk, False)
    else
      Result := NoSuchFile
  else if Options >= [CreateIfMissing, FailIfExisting] then
    Result := AlreadyExists
  else if (Walk.Node^.Kind <> DirectoryFile) and (Walk.EndsInSlash or (OnlyDirectory in Options)) then
    Result := NotADirectory
  else if Walk.Node^.Kind = LinkFile then
    Result := TooManyLinks
  else if (Walk.Node^.Kind = DirectoryFile) and (Changes or (CreateIfMissing in Options)) then
    Result := IsADirectory
  else if Changes and Walk.Node^.Volume^.ReadOnly then
    Result := ReadOnlyFileSystem
  else
    Result := Done;
end;

function OpenExisting(Node: PNode; Modes: TFileModes; Options: TOpenOptions; out Opened: PNode): TOutcome;
begin
  Result := Done;
  if (MakeEmpty in Options) and (Node^.Kind = RegularFile) then
    Result := ResizeNode(Node, 0);
  if Result = Done then
    Result := Node^.Open(Modes, Opened);
end;

function EndsInSlash(Path: PChar): Boolean;
begin
  Result := (StrLen(Path) > 0) and (Path[StrLen(Path) - 1] = '/');
end;

function OpenPath(Path: PChar; Modes: TFileModes; Options: TOpenOptions; Permissions: Word;
  out OpenFile: POpenFile): TOutcome;
const
  MaxAttempts = 8;
var
  Opened: PNode;

  function Open(var Walk: TWalk): TOutcome;
  begin
    Result := CheckOpen(Walk, Modes, Options);
    if Result <> Done then
      Exit;
    if Walk.Node = nil then
      Result := Walk.Parent^.CreateFile(Walk.Name, Permissions, Modes, Opened)
    else
      Result := OpenExisting(Walk.Node, Modes, Options, Opened);
  end;

var
  LastLink: TLastLink;
  Attempt: Integer;
begin
  OpenFile := AllocateObject(SizeOf(TNodeFile));
  if OpenFile = nil then
    Exit(NoMemory);
  LastLink := FollowLink;
  if RefuseLink in Options then
    LastLink := KeepLink;
  if (CreateIfMissing in Options) and ((FailIfExisting in Options) or EndsInSlash(Path)) then
    LastLink := KeepName;
  { On a shared volume another may create the file between the walk and this thread's turn. }
  for Attempt := 1 to MaxAttempts do
  begin
    Result := AtPath(Path, LastLink, @Open);
    if (Result <> AlreadyExists) or (FailIfExisting in Options) then
      Break;
  end;
  if Result = Done then
    PNodeFile(OpenFile)^.Init(Opened, Modes)
  else
    FreeObject(OpenFile);
end;

function MakeDirectory(Path: PChar; Permissions: Word): TOutcome;

  function Make(var Walk: TWalk): TOutcome;
  begin
    Result := CheckNewName(Walk, True);
    if Result = Done then
      Result := Walk.Parent^.CreateDirectory(Walk.Name, Permissions);
  end;

begin
  Result := AtPath(Path, KeepName, @Make);
end;

function MakeSymbolicLink(Target, Path: PChar): TOutcome;

  function Make(var Walk: TWalk): TOutcome;
  begin
    Result := CheckNewName(Walk, False);
    if Result = Done then
      Result := Walk.Parent^.CreateSymbolicLink(Walk.Name, Target);
  end;

begin
  if Target = nil then
    Exit(BadAddress);
  if StrLen(Target) = 0 then
    Exit(NoSuchFile);
  if StrLen(Target) > MaxPathLength then
    Exit(NameTooLong);
  Result := AtPath(Path, KeepName, @Make);
end;

function MakeHardLink(ExistingPath, Path: PChar): TOutcome;

  function From(var Source: TWalk): TOutcome;

    function Make(var Walk: TWalk): TOutcome;
    begin
      Result := CheckNewName(Walk, False);
      if Result <> Done then
        Exit;
      if Source.Node^.Volume <> Walk.Parent^.Volume then
        Result := CrossesFileSystems
      else if Source.Node^.Kind = DirectoryFile then
        Result := NotPermitted
      else
        Result := Walk.Parent^.CreateHardLink(Walk.Name, Source.Node);
    end;

  begin
    Result := AtPath(Path, KeepName, @Make);
  end;

begin
  Result := AtExisting(ExistingPath, KeepLink, @From);
end;

function RemovePath(Path: PChar; AsDirectory: Boolean): TOutcome;

  function Remove(var Walk: TWalk): TOutcome;
  begin
    if (Walk.Node^.Kind = DirectoryFile) and not AsDirectory then
      Result := IsADirectory
    else if not Walk.EndsInName then
      Result := InvalidArgument
    else if HoldsMount(Walk.Path) then
      Result := InUse
    else if Walk.Node^.Volume^.ReadOnly then
      Result := ReadOnlyFileSystem
    else
      Result := Walk.Parent^.Remove(Walk.Name, AsDirectory);
  end;

begin
  Result := AtExisting(Path, KeepName, @Remove);
end;

function CheckRename(var Source, Target: TWalk): TOutcome;
begin
  if not (Source.EndsInName and Target.EndsInName) or HoldsMount(Source.Path) or HoldsMount(Target.Path) then
    Result := InUse
  else if Source.Parent^.Volume <> Target.Parent^.Volume then
    Result := CrossesFileSystems
  else if Source.Parent^.Volume^.ReadOnly then
    Result := ReadOnlyFileSystem
  else if Source.Node = nil then
    Result := NoSuchFile
  else if (Source.EndsInSlash or Target.EndsInSlash) and (Source.Node^.Kind <> DirectoryFile) then
    Result := NotADirectory
  else if Source.Path.Equals(Target.Path) then
    Result := Done
  else if Source.Path.Contains(Target.Path) then
    Result := InvalidArgument
  else if Target.Path.Contains(Source.Path) then
    Result := DirectoryNotEmpty
  else
    Result := Done;
end;

function RenamePath(OldPath, NewPath: PChar): TOutcome;

  function From(var Source: TWalk): TOutcome;

    function Onto(var Target: TWalk): TOutcome;
    begin
      Result := CheckRename(Source, Target);
      if Result = Done then
        Result := Source.Parent^.Rename(Source.Name, Target.Parent, Target.Name);
    end;

  begin
    Result := AtPath(NewPath, KeepName, @Onto);
  end;

begin
  Result := AtPath(OldPath, KeepName, @From);
end;

end.
