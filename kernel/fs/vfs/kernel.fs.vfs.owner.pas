{ The file system has one owner: all its work runs on one core, so it needs no lock. Operations overlap there only
  while one waits for a device. }
unit Kernel.Fs.Vfs.Owner;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno;

const
  OwnerCore = 0;

type
  TOperation = function: TResult is nested;

{ Runs the operation on the owner's core while the calling thread waits. }
function OnOwner(Operation: TOperation): TResult;
{ The same for an operation that never waits. This takes no memory, so it cannot fail by itself. }
function InOwnerLoop(Operation: TOperation): TResult;
{ For a close, which may not fail: waits for the memory that the trip takes. }
procedure RetryOnOwner(Operation: TOperation);

implementation

uses
  Kernel.Base.Time, Kernel.Sched.RemoteCalls, Kernel.Sched.Threads;

function OnOwner(Operation: TOperation): TResult;
begin
  Result := CallOnCore(OwnerCore, Operation, InThread);
end;

function InOwnerLoop(Operation: TOperation): TResult;
begin
  Result := CallOnCore(OwnerCore, Operation, InLoop);
end;

procedure RetryOnOwner(Operation: TOperation);
begin
  while OnOwner(Operation) = -ENOMEM do
    ParkUninterruptibly(RecentNow + Millisecond);
end;

end.
