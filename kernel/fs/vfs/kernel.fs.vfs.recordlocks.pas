{ Locks on ranges of a file, as fcntl has them. SQLite takes several for each statement, so unlike the rest of the file
  system they are used on any core, under one spin lock. }
unit Kernel.Fs.Vfs.RecordLocks;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Fs.Vfs.Locks, Kernel.Fs.Vfs.Vnodes;

const
  MaxRecordLocks = 4096;

type
  TRecordLock = record
    Volume: PVolume;
    Identity: QWord;
    { A process's descriptor table, or an open file. }
    Owner: Pointer;
    ProcessId: LongInt;
    Kind: TLockKind;
    First, Last: Int64;
  end;

{ Replaces Lock by one that is in its way, or else makes it Unlocked. }
procedure TestRecordLock(var Lock: TRecordLock);
{ It takes the place of what its owner has in that range. A wait ends with EINTR when the process is killed. }
function SetRecordLock(const Lock: TRecordLock; MayWait: Boolean): TResult;
{ The owner's locks in one file, or in all for nil. }
procedure DropRecordLocks(Owner: Pointer; Vnode: PVnode);

implementation

uses
  Kernel.Base.Sizes, Kernel.Base.SpinLocks, Kernel.Mem.Objects, Kernel.Mem.Pressure, Kernel.Sched.Waiting;

type
  PHeld = ^THeld;
  PLink = ^PHeld;
  { An owner's locks in a file never overlap, and neighbours of one kind are joined. }
  THeld = record
    Next: PHeld;
    Lock: TRecordLock;
  end;

var
  Guard: TSpinLock;
  Buckets: array[0..126] of PHeld;
  Count, Waiters, Changes: LongInt;

function BucketOf(Identity: QWord): PLink;
begin
  Result := @Buckets[Identity mod Length(Buckets)];
end;

{ With a margin of 1, neighbours count too. }
function Overlap(const A, B: TRecordLock; Margin: Integer = 0): Boolean;
begin
  Result := (A.Identity = B.Identity) and (A.Volume = B.Volume) and (A.First - Margin <= B.Last)
    and (B.First - Margin <= A.Last);
end;

function FindConflict(const Lock: TRecordLock): PHeld;
begin
  if Lock.Kind = Unlocked then
    Exit(nil);
  Result := BucketOf(Lock.Identity)^;
  while (Result <> nil) and not (Overlap(Result^.Lock, Lock) and (Result^.Lock.Owner <> Lock.Owner)
    and (ExclusiveLock in [Lock.Kind, Result^.Lock.Kind])) do
    Result := Result^.Next;
end;

procedure TestRecordLock(var Lock: TRecordLock);
var
  Conflict: PHeld;
begin
  Guard.Acquire;
  Conflict := FindConflict(Lock);
  if Conflict <> nil then
    Lock := Conflict^.Lock
  else
    Lock.Kind := Unlocked;
  Guard.Release;
end;

procedure Push(var List: PHeld; Held: PHeld);
begin
  Held^.Next := List;
  List := Held;
end;

function Pop(var List: PHeld): PHeld;
begin
  Result := List;
  List := Result^.Next;
end;

{ Nodes come from Spares and go back there, so that nothing is allocated under the spin lock. }
procedure Add(const Lock: TRecordLock; var Spares: PHeld);
begin
  Spares^.Lock := Lock;
  Push(BucketOf(Lock.Identity)^, Pop(Spares));
  Inc(Count);
end;

procedure Remove(var Link: PHeld; var Spares: PHeld);
begin
  Push(Spares, Pop(Link));
  Dec(Count);
end;

function CountNewNodes(const Lock: TRecordLock): Integer;
var
  Held: PHeld;
begin
  Result := Ord(Lock.Kind <> Unlocked);
  Held := BucketOf(Lock.Identity)^;
  while Held <> nil do
  begin
    Inc(Result, Ord(Overlap(Held^.Lock, Lock) and (Held^.Lock.Owner = Lock.Owner) and (Held^.Lock.First < Lock.First)
      and (Held^.Lock.Last > Lock.Last)));
    Held := Held^.Next;
  end;
end;

procedure Apply(Lock: TRecordLock; var Spares: PHeld);
var
  Link: PLink;
  Own: ^TRecordLock;
  Above: TRecordLock;
begin
  Above.Kind := Unlocked;
  Link := BucketOf(Lock.Identity);
  while Link^ <> nil do
  begin
    Own := @Link^^.Lock;
    if (Own^.Owner = Lock.Owner) and Overlap(Own^, Lock, Ord(Own^.Kind = Lock.Kind)) then
    begin
      if Own^.Kind = Lock.Kind then
      begin
        Lock.First := Min(Lock.First, Own^.First);
        Lock.Last := Max(Lock.Last, Own^.Last);
      end;
      if Own^.Last > Lock.Last then
      begin
        Above := Own^;
        Above.First := Lock.Last + 1;
      end;
      Own^.Last := Lock.First - 1;
    end;
    if Own^.Last < Own^.First then
      Remove(Link^, Spares)
    else
      Link := @Link^^.Next;
  end;
  if Above.Kind <> Unlocked then
    Add(Above, Spares);
  if Lock.Kind <> Unlocked then
    Add(Lock, Spares);
end;

{ After a change, outside the spin lock. }
procedure Conclude(Spares: PHeld; MayHaveFreed: Boolean);
begin
  while Spares <> nil do
    FreeObject(Pop(Spares));
  if MayHaveFreed and (Waiters > 0) then
  begin
    InterlockedIncrement(Changes);
    FutexWake(Changes);
  end;
end;

{ Giving up a whole lock takes no memory, so it never fails. }
function TrySet(const Lock: TRecordLock): TResult;
var
  Spares: PHeld = nil;
  Held: PHeld;
  SpareCount: Integer = 0;
  Needed: Integer;
begin
  repeat
    Guard.Acquire;
    Needed := CountNewNodes(Lock);
    Result := Success;
    if FindConflict(Lock) <> nil then
      Result := -EAGAIN
    else if Count + Needed > MaxRecordLocks then
      Result := -ENOLCK
    else if Needed <= SpareCount then
      Apply(Lock, Spares);
    Guard.Release;
    if (Result <> Success) or (Needed <= SpareCount) then
      Break;
    Held := nil;
    if MayClaim(ForKernel) then
      Held := AllocateObject(SizeOf(THeld));
    if Held = nil then
      Result := -ENOLCK
    else
      Push(Spares, Held);
    Inc(SpareCount);
  until Result <> Success;
  Conclude(Spares, (Result = Success) and (Lock.Kind <> ExclusiveLock));
end;

function SetRecordLock(const Lock: TRecordLock; MayWait: Boolean): TResult;
var
  Seen: LongInt;
begin
  Result := TrySet(Lock);
  if (Result <> -EAGAIN) or not MayWait then
    Exit;
  InterlockedIncrement(Waiters);
  repeat
    Seen := Changes;
    Result := TrySet(Lock);
    if (Result = -EAGAIN) and not FutexWait(Changes, Seen) then
      Result := -EINTR;
  until Result <> -EAGAIN;
  InterlockedDecrement(Waiters);
end;

procedure DropRecordLocks(Owner: Pointer; Vnode: PVnode);
var
  Spares: PHeld = nil;

  procedure DropFrom(Link: PLink);
  begin
    while Link^ <> nil do
      if (Link^^.Lock.Owner = Owner)
        and ((Vnode = nil) or (Link^^.Lock.Identity = Vnode^.Identity) and (Link^^.Lock.Volume = Vnode^.Volume)) then
        Remove(Link^, Spares)
      else
        Link := @Link^^.Next;
  end;

var
  Index: Integer;
begin
  Guard.Acquire;
  if Vnode <> nil then
    DropFrom(BucketOf(Vnode^.Identity))
  else
    for Index := Low(Buckets) to High(Buckets) do
      DropFrom(@Buckets[Index]);
  Guard.Release;
  Conclude(Spares, Spares <> nil);
end;

end.
