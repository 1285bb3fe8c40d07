{ Ways for threads to wait: on one core, and across cores. A wait also ends, as at its deadline, when the thread's
  process is killed, so its caller must be ready for that even without a deadline. }
unit Kernel.Sched.Waiting;

{$include kernel.inc}

interface

uses
  Kernel.Base.Readiness, Kernel.Base.Time, Kernel.Mem.Vm.Spaces, Kernel.Sched.Threads;

type
  { It lies on the stack of the thread that waits. }
  PWaiter = ^TWaiter;
  TWaiter = record
    Next, Previous: PWaiter;
    { Nil once it has left its queue. }
    Thread: PThread;
    { A futex is an address, and the address space if each has its own word there. }
    Word: PLongInt;
    Space: PAddressSpace;
  end;

  { For the threads of one core, first come first served. All zeroes is empty. }
  TWaitQueue = record
  private
    FFirst, FLast: PWaiter;
    procedure Append(out Waiter: TWaiter);
    function Remove(var Waiter: TWaiter): PThread;
  public
    { False if the deadline passed. }
    function Wait(Deadline: TInstant = Never): Boolean;
    procedure WaitUninterruptibly;
    { False if nobody was waiting. }
    function WakeOne: Boolean;
    procedure WakeAll;
  end;

{ Waits for FutexWake, unless the word has changed already. False if the deadline passed. Locks, events and
  channels come here only when they must wait. }
function FutexWait(var Word: LongInt; Expected: LongInt; Deadline: TInstant = Never): Boolean;
{ Wakes those who have waited longest, and gives their number. It does not read the word, which may have been freed. }
function FutexWake(var Word: LongInt; Count: Integer = MaxInt): Integer;

{ Waits for the next notification of a list that belongs to this core. False if the deadline passed. }
function WaitForChange(var Watchers: TWatchList; Deadline: TInstant = Never): Boolean;
{ A watch's callback for any core: increments the LongInt at Context, and wakes those in FutexWait on it. }
procedure CountAndWake(Context: Pointer);

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.SpinLocks, Kernel.Mem.Vm.Access;

const
  BucketBits = 8;

type
  PBucket = ^TBucket;
  TBucket = record
    Lock: TSpinLock;
    Queue: TWaitQueue;
  end;

var
  Buckets: array[0..1 shl BucketBits - 1] of TBucket;

procedure TWaitQueue.Append(out Waiter: TWaiter);
begin
  Waiter.Thread := CurrentThread;
  Waiter.Next := nil;
  Waiter.Previous := FLast;
  if FLast = nil then
    FFirst := @Waiter
  else
    FLast^.Next := @Waiter;
  FLast := @Waiter;
end;

function TWaitQueue.Remove(var Waiter: TWaiter): PThread;
begin
  if Waiter.Previous = nil then
    FFirst := Waiter.Next
  else
    Waiter.Previous^.Next := Waiter.Next;
  if Waiter.Next = nil then
    FLast := Waiter.Previous
  else
    Waiter.Next^.Previous := Waiter.Previous;
  Result := Waiter.Thread;
  Waiter.Thread := nil;
end;

function TWaitQueue.Wait(Deadline: TInstant): Boolean;
var
  Waiter: TWaiter;
begin
  Append(Waiter);
  Result := Park(Deadline);
  if Waiter.Thread <> nil then
    Remove(Waiter);
end;

procedure TWaitQueue.WaitUninterruptibly;
var
  Waiter: TWaiter;
begin
  Append(Waiter);
  ParkUninterruptibly;
end;

function TWaitQueue.WakeOne: Boolean;
begin
  Result := FFirst <> nil;
  if Result then
    Unpark(Remove(FFirst^));
end;

procedure TWaitQueue.WakeAll;
begin
  while WakeOne do
    ;
end;

{$push}{$overflowchecks off}{$rangechecks off}
function BucketOf(var Word: LongInt): PBucket;
const
  GoldenRatio = QWord($9E3779B97F4A7C15);
begin
  Result := @Buckets[(PtrUInt(@Word) * GoldenRatio) shr (64 - BucketBits)];
end;
{$pop}

function SpaceOf(var Word: LongInt): PAddressSpace;
begin
  Result := nil;
  if IsProcessMemory(PtrUInt(@Word)) then
    Result := LoadedSpace;
end;

function FutexWait(var Word: LongInt; Expected: LongInt; Deadline: TInstant): Boolean;
var
  Present: LongInt;
  Bucket: PBucket;
  Waiter: TWaiter;
begin
  Bucket := BucketOf(Word);
  { Taking the lock is a barrier, so either we see the new value or the waker sees us. }
  Bucket^.Lock.Acquire;
  Result := not CopyIn(Present, @Word, SizeOf(Present)) or (Present <> Expected);
  if not Result then
  begin
    Bucket^.Queue.Append(Waiter);
    Waiter.Word := @Word;
    Waiter.Space := SpaceOf(Word);
  end;
  Bucket^.Lock.Release;
  if Result then
    Exit;
  if Park(Deadline) and (Waiter.Thread = nil) then
    Exit(True);
  Bucket^.Lock.Acquire;
  Result := Waiter.Thread = nil;
  if not Result then
    Bucket^.Queue.Remove(Waiter);
  Bucket^.Lock.Release;
  { A waker came just as the time ran out, and its message is on the way. }
  if Result then
    ParkUninterruptibly;
end;

function FutexWake(var Word: LongInt; Count: Integer): Integer;
var
  Bucket: PBucket;
  Waiter, Next: PWaiter;
begin
  Bucket := BucketOf(Word);
  Bucket^.Lock.Acquire;
  Result := 0;
  Waiter := Bucket^.Queue.FFirst;
  while (Waiter <> nil) and (Result < Count) do
  begin
    Next := Waiter^.Next;
    if (Waiter^.Word = @Word) and (Waiter^.Space = SpaceOf(Word)) then
    begin
      Unpark(Bucket^.Queue.Remove(Waiter^));
      Inc(Result);
    end;
    Waiter := Next;
  end;
  Bucket^.Lock.Release;
end;

procedure WakeQueue(Queue: Pointer);
begin
  TWaitQueue(Queue^).WakeAll;
end;

function WaitForChange(var Watchers: TWatchList; Deadline: TInstant): Boolean;
var
  Queue: TWaitQueue;
  Watch: TWatch;
begin
  Queue := Default(TWaitQueue);
  Watchers.Add(Watch, @WakeQueue, @Queue);
  Result := Queue.Wait(Deadline);
  Watch.Cancel;
end;

procedure CountAndWake(Context: Pointer);
begin
  InterlockedIncrement(PLongInt(Context)^);
  FutexWake(PLongInt(Context)^);
end;

end.
