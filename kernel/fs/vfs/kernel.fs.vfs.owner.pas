{ The file system has one owner: all its work runs on one core, so it needs no lock. Operations overlap there only
  while one waits for a device. }
unit Kernel.Fs.Vfs.Owner;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Sched.Waiting;

const
  OwnerCore = 0;

type
  TOperation = function: TResult is nested;

  { Lets one operation at a time run, although it waits. For the owner's core; all zeroes is free. }
  TTurn = record
  strict private
    FIsTaken: Boolean;
    FWaiting: TWaitQueue;
  public
    function Take(Operation: TOperation): TResult;
  end;

{ Runs the operation on the owner's core while the calling thread waits. }
function OnOwner(Operation: TOperation): TResult;
{ The same for an operation that never waits. This takes no memory, so it cannot fail by itself. }
function InOwnerLoop(Operation: TOperation): TResult;
{ For a close, which may not fail: waits for the memory that the trip takes. }
procedure RetryOnOwner(Operation: TOperation);

implementation

uses
  Kernel.Base.Time, Kernel.Sched.RemoteCalls, Kernel.Sched.Threads;

function TTurn.Take(Operation: TOperation): TResult;
begin
  { The turn passes straight to the first who waits, so that none starves. }
  if FIsTaken then
    FWaiting.WaitUninterruptibly;
  FIsTaken := True;
  Result := Operation();
  FIsTaken := FWaiting.WakeOne;
end;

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
