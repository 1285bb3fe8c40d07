{ The root of the file system, which lies in memory, and the ways to furnish it at set-up. }
unit Kernel.Fs.Root;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Nodes, Kernel.Fs.Memory.Files;

{ Puts the node at an absolute path, in place of any file there, and makes the folders on the way.
  Nil stands for a want of memory. A failure ends the boot. }
procedure Place(Path: PChar; Node: PMemoryNode);
{ Keeps a folder that is already there. }
procedure PlaceFolder(Path: PChar; Permissions: Word);
{ Hides whatever is at the absolute path behind another volume's root. }
procedure Mount(Path: PChar; Root: PNode);

implementation

uses
  Kernel.Console, Kernel.Shutdown, Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles, Kernel.Fs.Mounts, Kernel.Fs.Walks,
  Kernel.Fs.Memory.Directories;

const
  FolderPermissions = &755;

{ These are mistakes in how the guest was started, so they get no backtrace. }
procedure Check(Outcome: TOutcome; Path: PChar);
begin
  case Outcome of
    Done: Exit;
    NoSpaceLeft: Log(['too little memory for ', Path]);
    NameTooLong: Log(['cannot make ', Path, ': the path is too long']);
    InvalidArgument: Log(['cannot make ', Path, ': it must name something below the root, without "." or ".."']);
  else
    Log(['cannot make ', Path, ': a file and a folder would have the same name']);
  end;
  ExitMachine(1);
end;

function FolderIn(Parent: PMemoryDirectory; const Name: TName; Permissions: Word; Path: PChar): PMemoryDirectory;
var
  Child: PNode;
begin
  if Parent^.Lookup(Name, Child) <> Done then
  begin
    Check(Parent^.CreateDirectory(Name, Permissions), Path);
    Parent^.Lookup(Name, Child);
  end;
  if Child^.Kind <> DirectoryFile then
    Check(NotADirectory, Path);
  Child^.Release;
  Result := PMemoryDirectory(Child);
end;

{ The folder that is to hold the path's last name. }
function MakeParents(Path: PChar; out Name: TName): PMemoryDirectory;
var
  Rest: PChar;
begin
  Result := PMemoryDirectory(RootNode);
  Rest := Path;
  repeat
    Check(TakeName(Rest, Name), Path);
    if (Name = '') or (Name = '.') or (Name = '..') then
      Check(InvalidArgument, Path);
    if Rest^ = #0 then
      Exit;
    Result := FolderIn(Result, Name, FolderPermissions, Path);
  until False;
end;

procedure Place(Path: PChar; Node: PMemoryNode);
var
  Parent: PMemoryDirectory;
  Name: TName;
begin
  Parent := MakeParents(Path, Name);
  Parent^.Remove(Name, False);
  Check(Parent^.Adopt(Name, Node), Path);
end;

procedure PlaceFolder(Path: PChar; Permissions: Word);
var
  Parent: PMemoryDirectory;
  Name: TName;
begin
  Parent := MakeParents(Path, Name);
  FolderIn(Parent, Name, Permissions, Path);
end;

procedure Mount(Path: PChar; Root: PNode);
var
  Text: array[0..MaxPathLength] of Char;
  Plain: TPlainPath;
  Rest: PChar;
  Name: TName;
begin
  if StrLen(Path) >= MaxPathLength then
    Check(NameTooLong, Path);
  PlaceFolder(Path, FolderPermissions);
  Plain.Text := @Text[0];
  Plain.Length := 0;
  Rest := Path;
  repeat
    TakeName(Rest, Name);
    Plain.Append(Name);
  until Rest^ = #0;
  if not AddMount(Plain, Root) then
    Check(NoSpaceLeft, Path);
end;

initialization
  RootNode := NewMemoryDirectory(FolderPermissions);
  if RootNode = nil then
    Check(NoSpaceLeft, '/');
  PMemoryNode(RootNode)^.Links := 1;
  PlaceFolder('/tmp', &1777);
end.
