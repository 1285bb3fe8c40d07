{ From a path to its node: names, ".", "..", mounts, symbolic links and the current folder. }
unit Kernel.Fs.Walks;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes, Kernel.Fs.Nodes, Kernel.Fs.Mounts;

const
  MaxDepth = 255;
  MaxLinksFollowed = 40;

type
  { What to do if the path's last name is a symbolic link. A final slash makes KeepLink follow too. }
  TLastLink = (FollowLink, KeepLink, KeepName);

  { The nodes from the root to where a path leads. Only the last may be missing. }
  TWalk = record
  private
    FDepth, FLinksFollowed: SizeInt;
    FTrail: array[0..MaxDepth] of PNode;
    FText: array[0..MaxPathLength] of Char;
    function Descend(const ChildName: TName): TOutcome;
    procedure Ascend;
    function Step(const ChildName: TName; Floor: SizeInt): TOutcome;
    function Follow(Floor: SizeInt): TOutcome;
    function Traverse(Text: PChar; LastLink: TLastLink; Floor: SizeInt): TOutcome;
  public
    Path: TPlainPath;
    EndsInSlash: Boolean;
    { The path ends in a name, not in ".", ".." or the root. }
    EndsInName: Boolean;
    { Nil if nothing has that name. }
    function Node: PNode; inline;
    function Parent: PNode; inline;
    function Name: TName;
  end;

  TWalkAction = function(var Walk: TWalk): TOutcome is nested;

{ Runs the action on the owner's core, provided that all but the path's last name exists. }
function AtPath(Path: PChar; LastLink: TLastLink; Action: TWalkAction): TOutcome;
{ The same, provided that all of it exists. }
function AtExisting(Path: PChar; LastLink: TLastLink; Action: TWalkAction): TOutcome;
{ Moves Text past its next name, and past the slashes on both sides of that. }
function TakeName(var Text: PChar; out Name: TName): TOutcome;

function SetCurrentFolder(Path: PChar): TOutcome;
{ Gives the length, with the final zero. }
function GetCurrentFolder(Buffer: PChar; Size: SizeInt): TOutcome;

implementation

uses
  Kernel.Mem.Pages, Kernel.Fs.OpenFiles, Kernel.Fs.Owner;

const
  { The floor is the depth above which ".." may not climb while a confined link is followed. }
  NoFloor = -1;

var
  { A plain path. }
  CurrentFolder: array[0..MaxPathLength] of Char;

function TakeName(var Text: PChar; out Name: TName): TOutcome;
var
  Count: SizeInt;
begin
  while Text^ = '/' do
    Inc(Text);
  Count := 0;
  while not (Text[Count] in ['/', #0]) do
    Inc(Count);
  Name := '';
  if Count > MaxNameLength then
    Exit(NameTooLong);
  SetString(Name, Text, Count);
  Inc(Text, Count);
  while Text^ = '/' do
    Inc(Text);
  Result := Done;
end;

function TWalk.Node: PNode;
begin
  Result := FTrail[FDepth];
end;

function TWalk.Parent: PNode;
begin
  Result := FTrail[FDepth - 1];
end;

function TWalk.Name: TName;
var
  Start: SizeInt;
begin
  Start := Path.Length;
  while FText[Start - 1] <> '/' do
    Dec(Start);
  SetString(Result, @FText[Start], Path.Length - Start);
end;

function TWalk.Descend(const ChildName: TName): TOutcome;
var
  Child: PNode;
begin
  if (FDepth = MaxDepth) or (Path.Length + 1 + Length(ChildName) > MaxPathLength) then
    Exit(NameTooLong);
  Path.Append(ChildName);
  Result := Done;
  Child := MountedAt(Path);
  if Child <> nil then
    Child^.Retained
  else
    Result := Node^.Lookup(ChildName, Child);
  Inc(FDepth);
  FTrail[FDepth] := Child;
  if Result = NoSuchFile then
    Result := Done;
end;

procedure TWalk.Ascend;
begin
  if Node <> nil then
    Node^.Release;
  Dec(FDepth);
  repeat
    Dec(Path.Length);
  until FText[Path.Length] = '/';
end;

function TWalk.Step(const ChildName: TName; Floor: SizeInt): TOutcome;
begin
  if Node = nil then
    Exit(NoSuchFile);
  if Node^.Kind <> DirectoryFile then
    Exit(NotADirectory);
  EndsInName := (ChildName <> '') and (ChildName <> '.') and (ChildName <> '..');
  if EndsInName then
    Exit(Descend(ChildName));
  if ChildName = '..' then
    if FDepth = Floor then
      Exit(AccessDenied)
    else if FDepth > 0 then
      Ascend;
  Result := Done;
end;

{ Goes from the link at the end of the trail to its target. }
function TWalk.Follow(Floor: SizeInt): TOutcome;
var
  Target: PChar;
begin
  Inc(FLinksFollowed);
  if FLinksFollowed > MaxLinksFollowed then
    Exit(TooManyLinks);
  if Node^.Volume^.ConfinesLinks then
  begin
    Floor := FDepth;
    while FTrail[Floor - 1]^.Volume = Node^.Volume do
      Dec(Floor);
  end;
  Target := AllocatePage;
  if Target = nil then
    Exit(NoMemory);
  Result := Node^.ReadLink(Target, MaxPathLength);
  if Result > MaxPathLength then
    Result := NameTooLong
  else if Result >= 0 then
  begin
    Target[Result] := #0;
    Ascend;
    Result := Traverse(Target, FollowLink, Floor);
  end;
  FreePage(Target);
end;

function TWalk.Traverse(Text: PChar; LastLink: TLastLink; Floor: SizeInt): TOutcome;
var
  ChildName: TName;
  Slash: Boolean;
begin
  if Text^ = #0 then
    Exit(NoSuchFile);
  if (Text^ = '/') and (Floor <> NoFloor) then
    Exit(AccessDenied);
  while (Text^ = '/') and (FDepth > 0) do
    Ascend;
  repeat
    Result := TakeName(Text, ChildName);
    if Result = Done then
      Result := Step(ChildName, Floor);
    if Result <> Done then
      Exit;
    Slash := Text[-1] = '/';
    EndsInSlash := False;
    if (Node <> nil) and (Node^.Kind = LinkFile) and
      ((Text^ <> #0) or (LastLink = FollowLink) or (Slash and (LastLink = KeepLink))) then
      Result := Follow(Floor);
  until (Result <> Done) or (Text^ = #0);
  EndsInSlash := EndsInSlash or Slash;
end;

{ Works on a copy of the current folder, which may change while this walk waits. }
function EnterCurrentFolder(var Walk: TWalk): TOutcome;
var
  Folder: array[0..MaxPathLength] of Char;
begin
  if CurrentFolder[0] = #0 then
    Exit(Done);
  Move(CurrentFolder, (@Folder)^, StrLen(CurrentFolder) + 1);
  Result := Walk.Traverse(Folder, FollowLink, NoFloor);
end;

function AtPath(Path: PChar; LastLink: TLastLink; Action: TWalkAction): TOutcome;

  function Run: TOutcome;
  var
    Walk: TWalk;
  begin
    Walk.FDepth := 0;
    Walk.FLinksFollowed := 0;
    Walk.Path.Text := @Walk.FText[0];
    Walk.Path.Length := 0;
    Walk.FTrail[0] := RootNode;
    Result := Done;
    if Path^ <> '/' then
      Result := EnterCurrentFolder(Walk);
    if Result = Done then
      Result := Walk.Traverse(Path, LastLink, NoFloor);
    if Result = Done then
      Result := Action(Walk);
    while Walk.FDepth > 0 do
      Walk.Ascend;
  end;

begin
  if Path = nil then
    Exit(BadAddress);
  if StrLen(Path) > MaxPathLength then
    Exit(NameTooLong);
  Result := OnOwner(@Run);
end;

function AtExisting(Path: PChar; LastLink: TLastLink; Action: TWalkAction): TOutcome;

  function Check(var Walk: TWalk): TOutcome;
  begin
    if Walk.Node = nil then
      Result := NoSuchFile
    else if Walk.EndsInSlash and (Walk.Node^.Kind <> DirectoryFile) then
      Result := NotADirectory
    else
      Result := Action(Walk);
  end;

begin
  Result := AtPath(Path, LastLink, @Check);
end;

function SetCurrentFolder(Path: PChar): TOutcome;

  function Enter(var Walk: TWalk): TOutcome;
  begin
    if Walk.Node^.Kind <> DirectoryFile then
      Exit(NotADirectory);
    Move(Walk.FText, CurrentFolder, Walk.Path.Length);
    CurrentFolder[Walk.Path.Length] := #0;
    Result := Done;
  end;

begin
  Result := AtExisting(Path, FollowLink, @Enter);
end;

function GetCurrentFolder(Buffer: PChar; Size: SizeInt): TOutcome;

  function Run: TOutcome;
  var
    Text: PChar;
  begin
    Text := CurrentFolder;
    if Text^ = #0 then
      Text := '/';
    Result := StrLen(Text) + 1;
    if Result > Size then
      Exit(ResultTooLong);
    Move(Text^, Buffer^, Result);
  end;

begin
  Result := OnOwner(@Run);
end;

end.
