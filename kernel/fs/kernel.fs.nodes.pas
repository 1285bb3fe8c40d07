{ What a file system is: a volume of nodes. A kind of node overrides the operations that it has.
  All of them run on the owner's core, and may wait. }
unit Kernel.Fs.Nodes;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles;

const
  MaxNameLength = 255;
  MaxPathLength = 4095;
  PermissionBits = &7777;

type
  TName = string[MaxNameLength];

  PVolume = ^TVolume;
  TVolume = record
    Number: QWord;
    ReadOnly: Boolean;
    { Somebody else writes its symbolic links, so they may not lead out of it. }
    ConfinesLinks: Boolean;
  end;

  { In bytes. }
  TSpace = record
    Total, Free: Int64;
  end;

  TAttribute = (PermissionsAttribute, SizeAttribute, TimesAttribute);
  TAttributes = set of TAttribute;

  { Where a listing goes on; a volume uses the field that suits it. All zeroes is the start. }
  TListingCursor = record
    Offset: QWord;
    LastName: TName;
  end;

  { False if there is no room for the entry, which ends the listing before it. }
  TEntrySink = function(const Name: TName; Kind: TFileKind; Identity: QWord): Boolean is nested;

  PNode = ^TNode;
  TNode = object
  strict private
    FReferences: SizeInt;
  public
    Volume: PVolume;
    Identity: QWord;
    Kind: TFileKind;
    { It changes no state when it is read, written or described, so any core may do that. }
    Stateless: Boolean;
    { The caller holds the first reference, as it does of each node that it is given below. }
    constructor Init(AVolume: PVolume; AKind: TFileKind; AIdentity: QWord);
    function Retained: PNode;
    procedure Release;
    { Frees the node once its last reference has gone. }
    procedure Discard; virtual; abstract;

    function GetStatus(out Status: TFileStatus): TOutcome; virtual; abstract;
    function SetStatus(const Status: TFileStatus; Attributes: TAttributes): TOutcome; virtual; abstract;
    function GetSpace(out Space: TSpace): TOutcome; virtual; abstract;
    { Gives the node to read, write or list, which may be this one. }
    function Open(Modes: TFileModes; out Opened: PNode): TOutcome; virtual;

    { These two move less than Count only at the end of the file or of the space. }
    function ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    { Returns when what was written is on a disk, if there is one. }
    function Flush: TOutcome; virtual;
    { Gives the target's length, and as much of it as fits. }
    function ReadLink(Buffer: PChar; Size: SizeInt): TOutcome; virtual;

    function Lookup(const Name: TName; out Child: PNode): TOutcome; virtual;
    { Includes "." and "..". }
    function List(var Cursor: TListingCursor; Sink: TEntrySink): TOutcome; virtual;
    { These fail if the name is taken. }
    function CreateFile(const Name: TName; Permissions: Word; Modes: TFileModes; out Opened: PNode): TOutcome; virtual;
    function CreateDirectory(const Name: TName; Permissions: Word): TOutcome; virtual;
    function CreateSymbolicLink(const Name: TName; Target: PChar): TOutcome; virtual;
    function CreateHardLink(const Name: TName; Existing: PNode): TOutcome; virtual;
    function Remove(const Name: TName; AsDirectory: Boolean): TOutcome; virtual;
    { Replaces what has the new name. The new parent is a directory of the same volume. }
    function Rename(const Name: TName; NewParent: PNode; const NewName: TName): TOutcome; virtual;
  end;

implementation

{$warn 5024 off: the defaults ignore their arguments}

constructor TNode.Init(AVolume: PVolume; AKind: TFileKind; AIdentity: QWord);
begin
  Volume := AVolume;
  Kind := AKind;
  Identity := AIdentity;
  FReferences := 1;
end;

function TNode.Retained: PNode;
begin
  Inc(FReferences);
  Result := @Self;
end;

procedure TNode.Release;
begin
  Dec(FReferences);
  if FReferences = 0 then
    Discard;
end;

function TNode.Open(Modes: TFileModes; out Opened: PNode): TOutcome;
begin
  Opened := Retained;
  Result := Done;
end;

function TNode.ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  Result := InvalidArgument;
end;

function TNode.WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  Result := InvalidArgument;
end;

function TNode.Flush: TOutcome;
begin
  Result := Done;
end;

function TNode.ReadLink(Buffer: PChar; Size: SizeInt): TOutcome;
begin
  Result := InvalidArgument;
end;

function TNode.Lookup(const Name: TName; out Child: PNode): TOutcome;
begin
  Child := nil;
  Result := NotADirectory;
end;

function TNode.List(var Cursor: TListingCursor; Sink: TEntrySink): TOutcome;
begin
  Result := NotADirectory;
end;

function TNode.CreateFile(const Name: TName; Permissions: Word; Modes: TFileModes; out Opened: PNode): TOutcome;
begin
  Opened := nil;
  Result := NotADirectory;
end;

function TNode.CreateDirectory(const Name: TName; Permissions: Word): TOutcome;
begin
  Result := NotADirectory;
end;

function TNode.CreateSymbolicLink(const Name: TName; Target: PChar): TOutcome;
begin
  Result := NotADirectory;
end;

function TNode.CreateHardLink(const Name: TName; Existing: PNode): TOutcome;
begin
  Result := NotADirectory;
end;

function TNode.Remove(const Name: TName; AsDirectory: Boolean): TOutcome;
begin
  Result := NotADirectory;
end;

function TNode.Rename(const Name: TName; NewParent: PNode; const NewName: TName): TOutcome;
begin
  Result := NotADirectory;
end;

end.
