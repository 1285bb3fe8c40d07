{ The volume in memory: what all its nodes have, and its files and symbolic links. Nothing here waits. }
unit Kernel.Fs.Memory.Files;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles, Kernel.Fs.Nodes, Kernel.Fs.Memory.Contents;

type
  { Take one from TakeObject. Each of its names holds a reference. }
  PMemoryNode = ^TMemoryNode;
  TMemoryNode = object(TNode)
    Permissions: Word;
    Links: SizeInt;
    Accessed, Modified, Changed: Int64;
    constructor Init(AKind: TFileKind; APermissions: Word);
    procedure Touch;
    procedure Discard; virtual;
    function GetStatus(out Status: TFileStatus): TOutcome; virtual;
    function SetStatus(const Status: TFileStatus; Attributes: TAttributes): TOutcome; virtual;
    function GetSpace(out Space: TSpace): TOutcome; virtual;
  end;

  PMemoryFile = ^TMemoryFile;
  TMemoryFile = object(TMemoryNode)
    Contents: TContents;
    procedure Discard; virtual;
    function GetStatus(out Status: TFileStatus): TOutcome; virtual;
    function SetStatus(const Status: TFileStatus; Attributes: TAttributes): TOutcome; virtual;
    function ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function ReadLink(Buffer: PChar; Size: SizeInt): TOutcome; virtual;
  end;

{ Both give nil if there is no space. }
function NewMemoryFile(Permissions: Word): PMemoryFile;
function NewMemoryLink(Target: PChar): PMemoryFile;

implementation

uses
  Kernel.Arch.Clock, Kernel.Fs.Memory.Space;

const
  MemoryVolume: TVolume = (Number: 1; ReadOnly: False; ConfinesLinks: False);

var
  LastIdentity: QWord;

constructor TMemoryNode.Init(AKind: TFileKind; APermissions: Word);
begin
  Inc(LastIdentity);
  inherited Init(@MemoryVolume, AKind, LastIdentity);
  Permissions := APermissions;
  Touch;
  Accessed := Modified;
end;

procedure TMemoryNode.Touch;
begin
  Modified := WallClockNow;
  Changed := Modified;
end;

procedure TMemoryNode.Discard;
begin
  ReturnObject(@Self, SizeOf(Self));
end;

function TMemoryNode.GetStatus(out Status: TFileStatus): TOutcome;
begin
  Status.Kind := Kind;
  Status.Permissions := Permissions;
  Status.Volume := Volume^.Number;
  Status.Identity := Identity;
  Status.Links := Links;
  Status.Size := 0;
  Status.Accessed := Accessed;
  Status.Modified := Modified;
  Status.Changed := Changed;
  Result := Done;
end;

function TMemoryNode.SetStatus(const Status: TFileStatus; Attributes: TAttributes): TOutcome;
begin
  if PermissionsAttribute in Attributes then
    Permissions := Status.Permissions;
  if TimesAttribute in Attributes then
  begin
    Accessed := Status.Accessed;
    Modified := Status.Modified;
  end;
  Changed := WallClockNow;
  Result := Done;
end;

function TMemoryNode.GetSpace(out Space: TSpace): TOutcome;
begin
  Space.Total := TotalSpace;
  Space.Free := FreeSpace;
  Result := Done;
end;

procedure TMemoryFile.Discard;
begin
  Contents.Resize(0);
  inherited Discard;
end;

function TMemoryFile.GetStatus(out Status: TFileStatus): TOutcome;
begin
  Result := inherited GetStatus(Status);
  Status.Size := Contents.Size;
end;

function TMemoryFile.SetStatus(const Status: TFileStatus; Attributes: TAttributes): TOutcome;
begin
  if SizeAttribute in Attributes then
  begin
    Result := Contents.Resize(Status.Size);
    if Result <> Done then
      Exit;
    Touch;
  end;
  Result := inherited SetStatus(Status, Attributes);
end;

function TMemoryFile.ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  Result := Contents.Read(Offset, Buffer, Count);
end;

function TMemoryFile.WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  Result := Contents.Write(Offset, Buffer, Count);
  if Result > 0 then
    Touch;
end;

function TMemoryFile.ReadLink(Buffer: PChar; Size: SizeInt): TOutcome;
begin
  Contents.Read(0, PByte(Buffer), Size);
  Result := Contents.Size;
end;

function NewMemoryFile(Permissions: Word): PMemoryFile;
begin
  Result := TakeObject(SizeOf(TMemoryFile));
  if Result <> nil then
    Result^.Init(RegularFile, Permissions);
end;

function NewMemoryLink(Target: PChar): PMemoryFile;
begin
  Result := NewMemoryFile(&777);
  if Result = nil then
    Exit;
  Result^.Kind := LinkFile;
  if Result^.Contents.Write(0, PByte(Target), StrLen(Target)) <> StrLen(Target) then
  begin
    Result^.Release;
    Result := nil;
  end;
end;

end.
