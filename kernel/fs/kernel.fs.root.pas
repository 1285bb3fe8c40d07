{ The root of the file system, which lies in memory, and the ways to furnish it at set-up. }
unit Kernel.Fs.Root;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Tmpfs.Files, Kernel.Fs.Vfs.Vnodes;

procedure SetUpRoot;
{ Puts the vnode at an absolute path, in place of any file there, and makes the folders on the way.
  Nil stands for a want of memory. A failure ends the boot. }
procedure Place(Path: PChar; Vnode: PTmpfsVnode);
{ These two keep what is already there. }
procedure PlaceUnlessTaken(Path: PChar; Vnode: PTmpfsVnode);
procedure PlaceFolder(Path: PChar; Permissions: Word);
{ Hides whatever is at the absolute path behind another volume's root. }
procedure Mount(Path: PChar; Root: PVnode);

implementation

uses
  Kernel.Base.Errno, Kernel.Boot.Shutdown, Kernel.Console, Kernel.Fs.Tmpfs.Directories, Kernel.Fs.Vfs.Lookup,
  Kernel.Fs.Vfs.Mounts, Kernel.Process.Files;

const
  FolderPermissions = &755;

{ These are mistakes in how the guest was started, so they get no backtrace. }
procedure Check(Answer: TResult; Path: PChar);
begin
  case Answer of
    Success: Exit;
    -ENOSPC: Log(['too little memory for ', Path]);
    -ENAMETOOLONG: Log(['cannot make ', Path, ': the path is too long']);
    -EINVAL: Log(['cannot make ', Path, ': it must name something below the root, without "." or ".."']);
  else
    Log(['cannot make ', Path, ': a file and a folder would have the same name']);
  end;
  ExitMachine(1);
end;

function FolderIn(Parent: PTmpfsDirectory; const Name: TName; Permissions: Word; Path: PChar): PTmpfsDirectory;
var
  Child: PVnode;
begin
  if Parent^.Lookup(Name, Child) <> Success then
  begin
    Check(Parent^.CreateDirectory(Name, Permissions), Path);
    Parent^.Lookup(Name, Child);
  end;
  if Child^.Kind <> DirectoryFile then
    Check(-ENOTDIR, Path);
  Child^.Release;
  Result := PTmpfsDirectory(Child);
end;

{ The folder that is to hold the path's last name. }
function MakeParents(Path: PChar; out Name: TName): PTmpfsDirectory;
var
  Rest: PChar;
begin
  Result := PTmpfsDirectory(RootVnode);
  Rest := Path;
  repeat
    Check(TakeName(Rest, Name), Path);
    if (Name = '') or (Name = '.') or (Name = '..') then
      Check(-EINVAL, Path);
    if Rest^ = #0 then
      Exit;
    Result := FolderIn(Result, Name, FolderPermissions, Path);
  until False;
end;

procedure Place(Path: PChar; Vnode: PTmpfsVnode);
var
  Parent: PTmpfsDirectory;
  Name: TName;
begin
  Parent := MakeParents(Path, Name);
  Parent^.Remove(Name, False);
  Check(Parent^.Adopt(Name, Vnode), Path);
end;

procedure PlaceUnlessTaken(Path: PChar; Vnode: PTmpfsVnode);
var
  Parent: PTmpfsDirectory;
  Name: TName;
  Answer: TResult;
begin
  Parent := MakeParents(Path, Name);
  Answer := Parent^.Adopt(Name, Vnode);
  if Answer <> -EEXIST then
    Check(Answer, Path);
end;

procedure PlaceFolder(Path: PChar; Permissions: Word);
var
  Parent: PTmpfsDirectory;
  Name: TName;
begin
  Parent := MakeParents(Path, Name);
  FolderIn(Parent, Name, Permissions, Path);
end;

procedure Mount(Path: PChar; Root: PVnode);
var
  Text: TPathText;
  Plain: TPlainPath;
  Rest: PChar;
  Name: TName;
begin
  if StrLen(Path) >= MaxPathLength then
    Check(-ENAMETOOLONG, Path);
  PlaceFolder(Path, FolderPermissions);
  Plain.Text := @Text[0];
  Plain.Length := 0;
  Rest := Path;
  repeat
    TakeName(Rest, Name);
    Plain.Append(Name);
  until Rest^ = #0;
  if not AddMount(Plain, Root) then
    Check(-ENOSPC, Path);
end;

procedure SetUpRoot;
begin
  RootVnode := NewTmpfsDirectory(FolderPermissions);
  if RootVnode = nil then
    Check(-ENOSPC, '/');
  PTmpfsVnode(RootVnode)^.Links := 1;
  PlaceFolder('/tmp', &1777);
end;

end.
