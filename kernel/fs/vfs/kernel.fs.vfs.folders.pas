{ An open folder, from which a lookup can start. A lookup needs every vnode from the root down, for "..", mounts and
  confined links, so the folder keeps its path, and each rename or removal brings that up to date. }
unit Kernel.Fs.Vfs.Folders;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Readiness, Kernel.Fs.Vfs.Files, Kernel.Fs.Vfs.Mounts, Kernel.Fs.Vfs.Vnodes,
  Kernel.Process.Files;

type
  PFolderFile = ^TFolderFile;
  TFolderFile = object(TVnodeFile)
  private
    { Its text comes from AllocateObject, and is nil once the folder has no name. }
    FPath: TPlainPath;
    FWatch: TWatch;
    procedure FollowMove;
  public
    { On the owner's core. Takes over the reference to the opened vnode, and the path's text. }
    constructor Init(Opened: PVnode; AModes: TFileModes; const Path: TPlainPath);
    function Seek(Offset: Int64; Origin: TSeekOrigin): TResult; virtual;
    procedure Close; virtual;
    { Makes a path that is relative to this folder absolute. }
    function Resolve(var Text: TPathText): TResult;
  end;

implementation

uses
  Kernel.Fs.Vfs.Lookup, Kernel.Fs.Vfs.Owner, Kernel.Fs.Vfs.Paths, Kernel.Mem.Objects;

var
  OpenFolders: TWatchList;
  { What they are being told of. Nowhere is nil. }
  MovedFrom, MovedTo: PPlainPath;

{ The head, and what follows the first Skipped characters of the tail. No text if that is too long, or memory short. }
function Joined(const Head, Tail: TPlainPath; Skipped: SizeInt): TPlainPath;
begin
  Result.Length := Head.Length + Tail.Length - Skipped;
  Result.Text := nil;
  if Result.Length <= MaxPathLength then
    Result.Text := AllocateObject(Result.Length + 1);
  if Result.Text = nil then
    Exit;
  Move(Head.Text^, Result.Text^, Head.Length);
  Move(Tail.Text[Skipped], Result.Text[Head.Length], Tail.Length - Skipped);
end;

procedure TFolderFile.FollowMove;
var
  Former: TPlainPath;
begin
  if (FPath.Text = nil) or not MovedFrom^.Contains(FPath) then
    Exit;
  Former := FPath;
  FPath.Text := nil;
  if MovedTo <> nil then
    FPath := Joined(MovedTo^, Former, MovedFrom^.Length);
  FreeObject(Former.Text);
end;

procedure HearOfMove(Folder: Pointer);
begin
  PFolderFile(Folder)^.FollowMove;
end;

procedure Announce(From, Onto: PPlainPath);
begin
  { A folder that is renamed takes the place of any that had the name. }
  if Onto <> nil then
    if From^.Equals(Onto^) then
      Exit
    else
      Announce(Onto, nil);
  MovedFrom := From;
  MovedTo := Onto;
  OpenFolders.Notify;
end;

function Open(var Found: TPathLookup; Modes: TFileModes; out OpenFile: POpenFile): TResult;
var
  Path: TPlainPath;
  Opened: PVnode;
begin
  OpenFile := AllocateObject(SizeOf(TFolderFile));
  Path := Joined(Found.Path, Found.Path, Found.Path.Length);
  Result := -ENOMEM;
  if (OpenFile <> nil) and (Path.Text <> nil) then
    Result := Found.Vnode^.Open(Modes, Opened);
  if Result = Success then
    PFolderFile(OpenFile)^.Init(Opened, Modes, Path)
  else
  begin
    FreeObject(OpenFile);
    FreeObject(Path.Text);
  end;
end;

constructor TFolderFile.Init(Opened: PVnode; AModes: TFileModes; const Path: TPlainPath);
begin
  inherited Init(Opened, AModes);
  FPath := Path;
  OpenFolders.Add(FWatch, @HearOfMove, @Self);
end;

{ A listing can only start at the beginning, so the entries before the position are listed again. }
function TFolderFile.Seek(Offset: Int64; Origin: TSeekOrigin): TResult;

  {$push}{$warn 5024 off: they are only counted}
  function Skip(const Name: TName; EntryKind: TFileKind; Identity: QWord): Boolean;
  begin
    Result := Listed < Offset;
    Inc(Listed, Ord(Result));
  end;
  {$pop}

  function Finish: TResult;
  begin
    Result := Success;
  end;

var
  Before: Int64 = -1;
begin
  if (Origin = FromCurrent) and (Offset = 0) then
    Exit(Listed);
  if (Origin <> FromStart) or (Offset < 0) then
    Exit(-EINVAL);
  Result := inherited Seek(0, FromStart);
  while (Result = Success) and (Before < Listed) and (Listed < Offset) do
  begin
    Before := Listed;
    Result := List(@Skip, @Finish);
  end;
  if Result = Success then
    Result := Offset;
end;

procedure TFolderFile.Close;

  function Run: TResult;
  begin
    FWatch.Cancel;
    FreeObject(FPath.Text);
    Result := Success;
  end;

begin
  InOwnerLoop(@Run);
  inherited Close;
end;

function TFolderFile.Resolve(var Text: TPathText): TResult;

  function Run: TResult;
  var
    Size: SizeInt;
  begin
    if FPath.Text = nil then
      Exit(-ENOENT);
    Size := StrLen(Text);
    if FPath.Length + 1 + Size > MaxPathLength then
      Exit(-ENAMETOOLONG);
    Move(Text, Text[FPath.Length + 1], Size + 1);
    Move(FPath.Text^, Text, FPath.Length);
    Text[FPath.Length] := '/';
    Result := Success;
  end;

begin
  Result := InOwnerLoop(@Run);
end;

initialization
  OpenFolder := @Open;
  AfterFolderMoved := @Announce;
end.
