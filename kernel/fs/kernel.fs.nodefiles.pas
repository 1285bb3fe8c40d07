{ An open file or folder of the file system: a node with a position and a lock. Its methods may be called on any core,
  and carry their work to the owner's. }
unit Kernel.Fs.NodeFiles;

{$include kernel.inc}

interface

uses
  Kernel.Sched.Waiting, Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles, Kernel.Fs.Owner, Kernel.Fs.Nodes, Kernel.Fs.Locks;

type
  PNodeFile = ^TNodeFile;
  TNodeFile = object(TOpenFile)
  strict private
    FNode: PNode;
    FPosition: Int64;
    FLock: TFileLock;
    FBusy: Boolean;
    FWaitingForTurn: TWaitQueue;
    FCursor: TListingCursor;
    function Perform(Operation: TOperation): TOutcome;
    function InTurn(Operation: TOperation): TOutcome;
    function Size: TOutcome;
    function Load(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
    function Store(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
  public
    { Takes over the reference to the opened node. }
    constructor Init(Opened: PNode; AModes: TFileModes);
    function Read(Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function Write(Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function Seek(Offset: Int64; Origin: TSeekOrigin): TOutcome; virtual;
    function GetStatus(out Status: TFileStatus): TOutcome; virtual;
    procedure Close; virtual;
    function ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
    function WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
    function Resize(NewSize: Int64): TOutcome;
    function Flush: TOutcome;
    function GetSpace(out Space: TSpace): TOutcome;
    function Lock(LockKind: TLockKind; MayWait: Boolean): TOutcome;
    function List(Sink: TEntrySink): TOutcome;
  end;

{ On the owner's core. }
function ResizeNode(Node: PNode; NewSize: Int64): TOutcome;

implementation

function ResizeNode(Node: PNode; NewSize: Int64): TOutcome;
var
  Status: TFileStatus;
begin
  Status := Default(TFileStatus);
  Status.Size := NewSize;
  Result := Node^.SetStatus(Status, [SizeAttribute]);
end;

constructor TNodeFile.Init(Opened: PNode; AModes: TFileModes);
begin
  inherited Init(Opened^.Kind, AModes);
  FNode := Opened;
end;

function TNodeFile.Perform(Operation: TOperation): TOutcome;
begin
  if FNode^.Stateless then
    Result := Operation()
  else
    Result := OnOwner(Operation);
end;

{ For what moves the position: threads that share a file must not write over each other while one of them waits. }
function TNodeFile.InTurn(Operation: TOperation): TOutcome;

  function Run: TOutcome;
  begin
    { The turn passes straight to the first who waits, so that none starves. }
    if FBusy then
      FWaitingForTurn.Wait;
    FBusy := True;
    Result := Operation();
    FBusy := FWaitingForTurn.WakeOne;
  end;

begin
  if FNode^.Stateless then
    Result := Operation()
  else
    Result := OnOwner(@Run);
end;

function TNodeFile.Size: TOutcome;
var
  Status: TFileStatus;
begin
  Result := FNode^.GetStatus(Status);
  if Result = Done then
    Result := Status.Size;
end;

function TNodeFile.Load(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  if (Offset < 0) or (Count > High(Int64) - Offset) then
    Exit(InvalidArgument);
  if Kind = DirectoryFile then
    Exit(IsADirectory);
  Result := FNode^.ReadAt(Offset, Buffer, Count);
end;

function TNodeFile.Store(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
var
  Flushed: TOutcome;
begin
  if (Offset < 0) or (Count > High(Int64) - Offset) then
    Exit(InvalidArgument);
  Result := FNode^.WriteAt(Offset, Buffer, Count);
  if (Result > 0) and (Synchronous in Modes) then
  begin
    Flushed := FNode^.Flush;
    if Flushed <> Done then
      Result := Flushed;
  end;
end;

function TNodeFile.Read(Buffer: PByte; Count: SizeInt): TOutcome;

  function Run: TOutcome;
  begin
    Result := Load(FPosition, Buffer, Count);
    if Result > 0 then
      Inc(FPosition, Result);
  end;

begin
  Result := InTurn(@Run);
end;

function TNodeFile.Write(Buffer: PByte; Count: SizeInt): TOutcome;

  function Run: TOutcome;
  var
    Start: TOutcome;
  begin
    Start := FPosition;
    if Appending in Modes then
      Start := Size;
    if Start < 0 then
      Exit(Start);
    Result := Store(Start, Buffer, Count);
    if Result > 0 then
      FPosition := Start + Result;
  end;

begin
  Result := InTurn(@Run);
end;

function TNodeFile.Seek(Offset: Int64; Origin: TSeekOrigin): TOutcome;

  function Run: TOutcome;
  begin
    case Origin of
      FromStart: Result := 0;
      FromCurrent: Result := FPosition;
      FromEnd: Result := Size;
    end;
    if Result < 0 then
      Exit;
    if (Offset < -Result) or (Offset > High(Int64) - Result) then
      Exit(InvalidArgument);
    Inc(Result, Offset);
    FPosition := Result;
    if (Kind = DirectoryFile) and (Origin = FromStart) then
      FCursor := Default(TListingCursor);
  end;

begin
  Result := InTurn(@Run);
end;

function TNodeFile.GetStatus(out Status: TFileStatus): TOutcome;

  function Run: TOutcome;
  begin
    Result := FNode^.GetStatus(Status);
  end;

begin
  Result := Perform(@Run);
end;

procedure TNodeFile.Close;

  function Run: TOutcome;
  begin
    Result := FLock.Change(FNode, Unlocked, False);
    FNode^.Release;
  end;

begin
  InsistOnOwner(@Run);
end;

function TNodeFile.ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;

  function Run: TOutcome;
  begin
    Result := Load(Offset, Buffer, Count);
  end;

begin
  Result := Perform(@Run);
end;

function TNodeFile.WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;

  function Run: TOutcome;
  begin
    Result := Store(Offset, Buffer, Count);
  end;

begin
  Result := Perform(@Run);
end;

function TNodeFile.Resize(NewSize: Int64): TOutcome;

  function Run: TOutcome;
  begin
    Result := ResizeNode(FNode, NewSize);
  end;

begin
  if (NewSize < 0) or (Kind <> RegularFile) or not (ForWriting in Modes) then
    Exit(InvalidArgument);
  Result := OnOwner(@Run);
end;

function TNodeFile.Flush: TOutcome;

  function Run: TOutcome;
  begin
    Result := FNode^.Flush;
  end;

begin
  Result := Perform(@Run);
end;

function TNodeFile.GetSpace(out Space: TSpace): TOutcome;

  function Run: TOutcome;
  begin
    Result := FNode^.GetSpace(Space);
  end;

begin
  Result := OnOwner(@Run);
end;

function TNodeFile.Lock(LockKind: TLockKind; MayWait: Boolean): TOutcome;

  function Run: TOutcome;
  begin
    Result := FLock.Change(FNode, LockKind, MayWait);
  end;

begin
  Result := OnOwner(@Run);
end;

function TNodeFile.List(Sink: TEntrySink): TOutcome;

  function Run: TOutcome;
  begin
    Result := FNode^.List(FCursor, Sink);
  end;

begin
  if Kind <> DirectoryFile then
    Exit(NotADirectory);
  Result := InTurn(@Run);
end;

end.
