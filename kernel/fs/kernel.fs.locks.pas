{ Whole-file locks as flock has them, which is how Free Pascal keeps its share modes. They hold among the open files
  of this guest, and live on the owner's core. }
unit Kernel.Fs.Locks;

{$include kernel.inc}

interface

uses
  Kernel.Fs.Outcomes, Kernel.Fs.Nodes;

type
  TLockKind = (Unlocked, SharedLock, ExclusiveLock);

  { All zeroes is unlocked. It must not move, and must be unlocked before it is freed. }
  PFileLock = ^TFileLock;
  TFileLock = record
  private
    FNext: PFileLock;
    FLink: ^PFileLock;
    FNode: PNode;
    FKind: TLockKind;
    procedure Unlock;
  public
    { As on Linux, the lock held so far is given up first, even if the new one is refused. }
    function Change(Node: PNode; Kind: TLockKind; MayWait: Boolean): TOutcome;
  end;

implementation

uses
  Kernel.Sched.Waiting;

type
  PBucket = ^TBucket;
  TBucket = record
    First: PFileLock;
    Waiters: TWaitQueue;
  end;

var
  Buckets: array[0..250] of TBucket;

function BucketOf(Node: PNode): PBucket;
begin
  Result := @Buckets[Node^.Identity mod Length(Buckets)];
end;

{ All the locks on one file are of one kind, so the first decides. }
function Conflicts(Node: PNode; Kind: TLockKind): Boolean;
var
  Held: PFileLock;
begin
  Held := BucketOf(Node)^.First;
  while (Held <> nil) and ((Held^.FNode^.Identity <> Node^.Identity) or (Held^.FNode^.Volume <> Node^.Volume)) do
    Held := Held^.FNext;
  Result := (Held <> nil) and (ExclusiveLock in [Kind, Held^.FKind]);
end;

procedure TFileLock.Unlock;
begin
  if FKind = Unlocked then
    Exit;
  FKind := Unlocked;
  FLink^ := FNext;
  if FNext <> nil then
    FNext^.FLink := FLink;
  BucketOf(FNode)^.Waiters.WakeAll;
end;

function TFileLock.Change(Node: PNode; Kind: TLockKind; MayWait: Boolean): TOutcome;
begin
  repeat
    Unlock;
    if Kind = Unlocked then
      Exit(Done);
    if not Conflicts(Node, Kind) then
      Break;
    if not MayWait then
      Exit(WouldBlock);
    BucketOf(Node)^.Waiters.Wait;
  until False;
  FNode := Node;
  FKind := Kind;
  FLink := @BucketOf(Node)^.First;
  FNext := FLink^;
  FLink^ := @Self;
  if FNext <> nil then
    FNext^.FLink := @FNext;
  Result := Done;
end;

end.
