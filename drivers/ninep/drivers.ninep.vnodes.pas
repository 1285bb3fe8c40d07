{ The names of a shared folder. Nothing is remembered between calls: each lookup walks a new fid on the server,
  so the guest sees the host's changes at once. }
unit Drivers.NineP.Vnodes;

{$include kernel.inc}

interface

uses
  Drivers.NineP.Files, Kernel.Base.Errno, Kernel.Fs.Vfs.Vnodes;

function AttachRoot(Share: PShare; out Root: PVnode): TResult;

implementation

uses
  Drivers.NineP.Channel, Drivers.NineP.Messages, Kernel.Mem.Objects, Kernel.Process.Files;

const
  { As a fid, a user or a group. New files so belong to whoever runs the server. }
  Nobody = High(DWord);

type
  PShareVnode = ^TShareVnode;
  TShareVnode = object(TShareFile)
    IsRoot: Boolean;
    function Walk(const Name: TName; out Found: PVnode): TResult;
    function StartNamed(Request: TRequestKind; const Name: TName): PExchange;
    function AwaitOpened(Exchange: PExchange): TResult;
    function SetStatus(const Status: TFileStatus; Attributes: TAttributes): TResult; virtual;
    function Open(Modes: TFileModes; out Opened: PVnode): TResult; virtual;
    function Lookup(const Name: TName; out Child: PVnode): TResult; virtual;
    function List(var Cursor: TListingCursor; Sink: TEntrySink): TResult; virtual;
    function CreateFile(const Name: TName; Permissions: Word; Modes: TFileModes; out Opened: PVnode): TResult; virtual;
    function CreateDirectory(const Name: TName; Permissions: Word): TResult; virtual;
    function CreateSymbolicLink(const Name: TName; Target: PChar): TResult; virtual;
    function CreateHardLink(const Name: TName; Existing: PVnode): TResult; virtual;
    function Remove(const Name: TName; AsDirectory: Boolean): TResult; virtual;
    function Rename(const Name: TName; NewParent: PVnode; const NewName: TName): TResult; virtual;
  end;

function AttachRoot(Share: PShare; out Root: PVnode): TResult;
var
  Vnode: PShareVnode absolute Root;
  Exchange: PExchange;
begin
  Vnode := AllocateObject(SizeOf(TShareVnode));
  if Vnode = nil then
    Exit(-ENOMEM);
  Exchange := Share^.Channel.Start(AttachRequest, Vnode^.Fid);
  Exchange^.Message.Put32(Nobody);
  Exchange^.Message.PutName('');
  Exchange^.Message.PutName('');
  Exchange^.Message.Put32(Nobody);
  Exchange^.Send;
  Vnode^.Init(Share, GetQid(Exchange^.Message));
  Vnode^.IsRoot := True;
  Result := Exchange^.Finish;
end;

{ An empty name gives a second fid for this vnode. }
function TShareVnode.Walk(const Name: TName; out Found: PVnode): TResult;
var
  Vnode: PShareVnode absolute Found;
  Exchange: PExchange;
  Qid: TQid;
begin
  Vnode := AllocateObject(SizeOf(TShareVnode));
  if Vnode = nil then
    Exit(-ENOMEM);
  Exchange := Start(WalkRequest);
  Exchange^.Message.Put32(Vnode^.Fid);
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
  if Result = Success then
    Vnode^.Init(Share, Qid)
  else
  begin
    FreeObject(Vnode);
    Vnode := nil;
  end;
end;

{ QEMU changes even an open file by its name, which may have passed to another file. A second fid shows whose it is. }
function TShareVnode.SetStatus(const Status: TFileStatus; Attributes: TAttributes): TResult;
var
  Named: PVnode;
  Present: TFileStatus;
begin
  if IsOpen then
  begin
    Result := Walk('', Named);
    if Result <> Success then
      Exit;
    Result := Named^.GetStatus(Present);
    Named^.Release;
    if (Result = Success) and (Present.Identity <> Identity) then
      Result := -ENOENT;
    if Result <> Success then
      Exit;
  end;
  Result := inherited SetStatus(Status, Attributes);
end;

function TShareVnode.Lookup(const Name: TName; out Child: PVnode): TResult;
begin
  Result := Walk(Name, Child);
end;

function TShareVnode.StartNamed(Request: TRequestKind; const Name: TName): PExchange;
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
function TShareVnode.AwaitOpened(Exchange: PExchange): TResult;
var
  Qid: TQid;
begin
  Exchange^.Send;
  Qid := GetQid(Exchange^.Message);
  Result := Exchange^.Finish;
  if Result <> Success then
  begin
    Release;
    Exit;
  end;
  Kind := Qid.Kind;
  Identity := Qid.Identity;
  IsOpen := True;
end;

function TShareVnode.Open(Modes: TFileModes; out Opened: PVnode): TResult;
var
  Exchange: PExchange;
begin
  { No name can be walked from an open fid, and the root's is the only one that outlives its lookup. }
  if IsRoot then
    Result := Walk('', Opened)
  else
    Result := inherited Open(Modes, Opened);
  if Result <> Success then
    Exit;
  Exchange := PShareVnode(Opened)^.Start(OpenRequest);
  Exchange^.Message.Put32(OpenFlags(Modes));
  Result := PShareVnode(Opened)^.AwaitOpened(Exchange);
end;

function TShareVnode.CreateFile(const Name: TName; Permissions: Word; Modes: TFileModes; out Opened: PVnode): TResult;
const
  CreateNew = &300;
var
  Exchange: PExchange;
begin
  Result := Walk('', Opened);
  if Result <> Success then
    Exit;
  Exchange := PShareVnode(Opened)^.StartNamed(CreateRequest, Name);
  Exchange^.Message.Put32(OpenFlags(Modes) or CreateNew);
  Exchange^.Message.Put32(Permissions);
  Exchange^.Message.Put32(Nobody);
  Result := PShareVnode(Opened)^.AwaitOpened(Exchange);
end;

function TShareVnode.List(var Cursor: TListingCursor; Sink: TEntrySink): TResult;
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

function TShareVnode.CreateDirectory(const Name: TName; Permissions: Word): TResult;
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(MakeDirRequest, Name);
  Exchange^.Message.Put32(Permissions);
  Exchange^.Message.Put32(Nobody);
  Result := Exchange^.Perform;
end;

function TShareVnode.CreateSymbolicLink(const Name: TName; Target: PChar): TResult;
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(SymlinkRequest, Name);
  Exchange^.Message.PutText(Target, StrLen(Target));
  Exchange^.Message.Put32(Nobody);
  Result := Exchange^.Perform;
end;

function TShareVnode.CreateHardLink(const Name: TName; Existing: PVnode): TResult;
var
  Exchange: PExchange;
begin
  Exchange := Start(LinkRequest);
  Exchange^.Message.Put32(PShareVnode(Existing)^.Fid);
  Exchange^.Message.PutName(Name);
  Result := Exchange^.Perform;
end;

function TShareVnode.Remove(const Name: TName; AsDirectory: Boolean): TResult;
const
  Flags: array[Boolean] of DWord = (0, $200);
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(UnlinkRequest, Name);
  Exchange^.Message.Put32(Flags[AsDirectory]);
  Result := Exchange^.Perform;
end;

function TShareVnode.Rename(const Name: TName; NewParent: PVnode; const NewName: TName): TResult;
var
  Exchange: PExchange;
begin
  Exchange := StartNamed(RenameRequest, Name);
  Exchange^.Message.Put32(PShareVnode(NewParent)^.Fid);
  Exchange^.Message.PutName(NewName);
  Result := Exchange^.Perform;
end;

end.
