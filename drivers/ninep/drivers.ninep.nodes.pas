{ The names of a shared folder. Nothing is remembered between calls: each lookup walks a new fid on the server,
  so the guest sees the host's changes at once. }
unit Drivers.NineP.Nodes;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes, Kernel.Fs.Nodes, Drivers.NineP.Files;

function AttachRoot(Share: PShare; out Root: PNode): TOutcome;

implementation

uses
  Kernel.Mem.Objects, Kernel.Fs.OpenFiles, Drivers.NineP.Messages, Drivers.NineP.Channel;

const
  { As a fid, a user or a group. New files so belong to whoever runs the server. }
  Nobody = High(DWord);

type
  PShareNode = ^TShareNode;
  TShareNode = object(TShareFile)
    IsRoot: Boolean;
    function Walk(const Name: TName; out Found: PNode): TOutcome;
    function StartNamed(Request: TRequestKind; const Name: TName): PExchange;
    function AwaitOpened(Exchange: PExchange): TOutcome;
    function SetStatus(const Status: TFileStatus; Attributes: TAttributes): TOutcome; virtual;
    function Open(Modes: TFileModes; out Opened: PNode): TOutcome; virtual;
    function Lookup(const Name: TName; out Child: PNode): TOutcome; virtual;
    function List(var Cursor: TListingCursor; Sink: TEntrySink): TOutcome; virtual;
    function CreateFile(const Name: TName; Permissions: Word; Modes: TFileModes; out Opened: PNode): TOutcome; virtual;
    function CreateDirectory(const Name: TName; Permissions: Word): TOutcome; virtual;
    function CreateSymbolicLink(const Name: TName; Target: PChar): TOutcome; virtual;
    function CreateHardLink(const Name: TName; Existing: PNode): TOutcome; virtual;
    function Remove(const Name: TName; AsDirectory: Boolean): TOutcome; virtual;
    function Rename(const Name: TName; NewParent: PNode; const NewName: TName): TOutcome; virtual;
  end;

function AttachRoot(Share: PShare; out Root: PNode): TOutcome;
var
  Node: PShareNode absolute Root;
  Exchange: PExchange;
begin
  Node := AllocateObject(SizeOf(TShareNode));
  if Node = nil then
    Exit(NoMemory);
  Exchange := Share^.Channel.Start(AttachRequest, Node^.Fid);
  Exchange^.Message.Put32(Nobody);
  Exchange^.Message.PutName('');
  Exchange^.Message.PutName('');
  Exchange^.Message.Put32(Nobody);
  Exchange^.Send;
  Node^.Init(Share, GetQid(Exchange^.Message));
  Node^.IsRoot := True;
  Result := Exchange^.Finish;
end;

{ An empty name gives a second fid for this node. }
function TShareNode.Walk(const Name: TName; out Found: PNode): TOutcome;
var
  Node: PShareNode absolute Found;
  Exchange: PExchange;
  Qid: TQid;
begin
  Node := AllocateObject(SizeOf(TShareNode));
  if Node = nil then
    Exit(NoMemory);
  Exchange := Start(WalkRequest);
  Exchange^.Message.Put32(Node^.Fid);
  Exchange^.Message.Put16(Ord(Name <> ''));
  if Name <> '' then
    Exchange^.Message.PutName(Name);
  Exchange^.Send;
  Qid.Kind := Kind;
  Qid.Identity := Identity;
  if Exchange^.Message.Get16 <> Ord(Name <> '') then
    Exchange^.Message.Reject;
  if Name <> '' then
    Qid := GetQid(Exchange^.Message);
  Result := Exchange^.Finish;
  if Result = Done then
    Node^.Init(Share, Qid)
  else
  begin
    FreeObject(Node);
    Node := nil;
  end;
end;

{ QEMU changes even an open file by its name, which may have passed to another file. A second fid shows whose it is. }
function TShareNode.SetStatus(const Status: TFileStatus; Attributes: TAttributes): TOutcome;
var
  Named: PNode;
  Present: TFileStatus;
begin
  if IsOpen then
  begin
    Result := Walk('', Named);
    if Result <> Done then
      Exit;
    Result := Named^.GetStatus(Present);
    Named^.Release;
    if (Result = Done) and (Present.Identity <> Identity) then
      Result := NoSuchFile;
    if Result <> Done then
      Exit;
  end;
  Result := inherited SetStatus(Status, Attributes);
end;

function TShareNode.Lookup(const Name: TName; out Child: PNode): TOutcome;
begin
  Result := Walk(Name, Child);
end;

function TShareNode.StartNamed(Request: TRequestKind; const Name: TName): PExchange;
begin
  Result := Start(Request);
  Result^.Message.PutName(Name);
end;

function OpenFlags(Modes: TFileModes): DWord;
const
  WriteOnly = 1;
  ReadAndWrite = 2;
  AtEnd = &2000;
begin
  Result := 0;
  if Modes >= [ForReading, ForWriting] then
    Result := ReadAndWrite
  else if ForWriting in Modes then
    Result := WriteOnly;
  if Appending in Modes then
    Result := Result or AtEnd;
end;

{ Sends a request that opens this fid, and gives up the caller's reference if that fails. }
function TShareNode.AwaitOpened(Exchange: PExchange): TOutcome;
var
  Qid: TQid;
begin
  Exchange^.Send;
  Qid := GetQid(Exchange^.Message);
  Result := Exchange^.Finish;
  if Result <> Done then
  begin
    Release;
    Exit;
  end;
  Kind := Qid.Kind;
  Identity := Qid.Identity;
  IsOpen := True;
end;

function TShareNode.Open(Modes: TFileModes; out Opened: PNode): TOutcome;
var
  Exchange: PExchange;
begin
  { No name can be walked from an open fid, and the root's is the only one that outlives its lookup. }
  if IsRoot then
    Result := Walk('', Opened)
  else
    Result := inherited Open(Modes, Opened);
  if Result <> Done then
    Exit;
  Exchange := PShareNode(Opened)^.Start(OpenRequest);
  Exchange^.Message.Put32(OpenFlags(Modes));
  Result := PShareNode(Opened)^.AwaitOpened(Exchange);
end;

function TShareNode.CreateFile(const Name: TName; Permissions: Word; Modes: TFileModes; out Opened: PNode): TOutcome;
const
  CreateNew = &300;
var
  Exchange: PExchange;
begin
  Result := Walk('', Opened);
  if Result <> Done then
    Exit;
  Exchange := PShareNode(Opened)^.StartNamed(CreateRequest, Name);
  Exchange^.Message.Put32(OpenFlags(Modes) or CreateNew);
  Exchange^.Message.Put32(Permissions);
  Exchange^.Message.Put32(Nobody);
  Result := PShareNode(Opened)^.AwaitOpened(Exchange);
end;

function TShareNode.List(var Cursor: TListingCursor; Sink: TEntrySink): TOutcome;
const
  { Free Pascal takes one entry of the longest kind at a time, or about ten ordinary ones. }
  BatchSize = 512;
var
  Exchange: PExchange;
  Identified: TQid;
  Next: QWord;
  EntryKind: TFileKind;
  Name: TName;
begin
  Exchange := Start(ReadDirRequest);
  Exchange^.Message.Put64(Cursor.Offset);
  Exchange^.Message.Put32(BatchSize);
  Exchange^.Send;
  Exchange^.Message.Get32; { the size of the rest }
  while Exchange^.Message.Remaining > 0 do
  begin
    Identified := GetQid(Exchange^.Message);
    Next := Exchange^.Message.Get64;
    EntryKind := TFileKind(Exchange^.Message.Get8);
    Name := Exchange^.Message.GetName;
    if (Name = '') or not Sink(Name, EntryKind, Identified.Identity) then
      Break;
    Cursor.Offset := Next;
  end;
  Result := Exchange^.Finish;
end;

function TShareNode.CreateDirectory(const Name: TName; Permissions: Word): TOutcome;
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(MakeDirRequest, Name);
  Exchange^.Message.Put32(Permissions);
  Exchange^.Message.Put32(Nobody);
  Result := Exchange^.Perform;
end;

function TShareNode.CreateSymbolicLink(const Name: TName; Target: PChar): TOutcome;
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(SymlinkRequest, Name);
  Exchange^.Message.PutText(Target, StrLen(Target));
  Exchange^.Message.Put32(Nobody);
  Result := Exchange^.Perform;
end;

function TShareNode.CreateHardLink(const Name: TName; Existing: PNode): TOutcome;
var
  Exchange: PExchange;
begin
  Exchange := Start(LinkRequest);
  Exchange^.Message.Put32(PShareNode(Existing)^.Fid);
  Exchange^.Message.PutName(Name);
  Result := Exchange^.Perform;
end;

function TShareNode.Remove(const Name: TName; AsDirectory: Boolean): TOutcome;
const
  Flags: array[Boolean] of DWord = (0, $200);
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(UnlinkRequest, Name);
  Exchange^.Message.Put32(Flags[AsDirectory]);
  Result := Exchange^.Perform;
end;

function TShareNode.Rename(const Name: TName; NewParent: PNode; const NewName: TName): TOutcome;
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(RenameRequest, Name);
  Exchange^.Message.Put32(PShareNode(NewParent)^.Fid);
  Exchange^.Message.PutName(NewName);
  Result := Exchange^.Perform;
end;

end.
