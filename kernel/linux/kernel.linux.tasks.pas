{ A task is a thread as Linux knows it: an id, a thread pointer, and the registers that clone gave it. It runs inside one
  of Anoa's threads, as a coroutine. That may be a new thread, or one that the program already has. }
unit Kernel.Linux.Tasks;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Context, Kernel.Arch.SystemCalls, Kernel.Base.Errno;

type
  PTask = ^TTask;
  TTask = record
  private
    FInside, FOutside: TContext;
    FThreadPointer: PtrUInt;
    FClearedAtExit: PLongInt;
    FIsResumed, FHasExited: Boolean;
  public
    StackSize: SizeInt;
    { No two living tasks have the same. }
    function Id: LongInt;
    { Makes it the calling thread's task, and runs it until it suspends itself or exits. Then it is freed. }
    procedure Resume;
    { From inside. The thread goes on after Resume, and keeps the task's id and thread pointer. }
    procedure Suspend;
    { From inside. }
    procedure Finish; noreturn;
    { While it runs, the thread's own stack is free below this address. }
    function FreeStack: Pointer;
  end;

var
  { The run-time library's: sees to it that a thread resumes the new task. False if it cannot. }
  PlaceTask: function(Task: PTask): Boolean;

{ Nil in the first thread, in a sandbox, and in a thread that has never run C. }
function CurrentTask: PTask;
{ For threads only: there is no second process. }
function SysClone3(const Caller: TCallFrame; Arguments: Pointer; Size: SizeUInt): TResult;

implementation

uses
  Kernel.Arch.Layout, Kernel.Arch.Traps, Kernel.Base.Panics, Kernel.Linux.Abi, Kernel.Mem.Objects,
  Kernel.Mem.Vm.Access, Kernel.Process, Kernel.Sched.Threads, Kernel.Sched.Waiting;

const
  { CLONE_VM, CLONE_FS, CLONE_FILES, CLONE_SIGHAND, CLONE_THREAD, CLONE_SYSVSEM, CLONE_SETTLS, CLONE_PARENT_SETTID and
    CLONE_CHILD_CLEARTID. }
  PosixThread = $3D0F00;
  { A task takes this much, so that its address makes an id of 30 bits, as a futex holds it. }
  TaskRoom = DirectMapSize shr 30;

type
  TCloneArguments = record
    Flags, ProcessDescriptor: QWord;
    ChildId, ParentId: PLongInt;
    ExitSignal: QWord;
    Stack: Pointer;
    StackSize: SizeUInt;
    ThreadPointer: PtrUInt;
  end;

function CurrentTask: PTask;
begin
  Result := nil;
  if not InSandbox then
    Result := CurrentThread^.Task;
end;

function TTask.Id: LongInt;
begin
  Result := PhysicalAddress(@Self) div TaskRoom;
end;

procedure TTask.Resume;
const
  NoId: LongInt = 0;
begin
  CurrentThread^.Task := @Self;
  UseThreadPointer(FThreadPointer);
  FIsResumed := True;
  SwitchContext(FOutside, FInside);
  FIsResumed := False;
  if not FHasExited then
    Exit;
  CurrentThread^.Task := nil;
  UseThreadPointer(NoThreadBlock);
  { This tells pthread_join that the task's stack may be freed. }
  if CopyOut(FClearedAtExit, NoId, SizeOf(NoId)) then
    FutexWake(FClearedAtExit^);
  FreeObject(@Self);
end;

procedure TTask.Suspend;
begin
  SwitchContext(FInside, FOutside);
end;

procedure TTask.Finish;
begin
  if not FIsResumed then
    Panic(['pthread_exit cannot end a thread that Pascal has started']);
  FHasExited := True;
  Suspend;
  Panic(['a task ran after its end']);
end;

function TTask.FreeStack: Pointer;
begin
  Result := FOutside.StackPointer - RedZone;
end;

function SysClone3(const Caller: TCallFrame; Arguments: Pointer; Size: SizeUInt): TResult;
var
  Wanted: TCloneArguments;
  Frame: TCallFrame;
  Place: PCallFrame;
  Task: PTask;
  Id: LongInt;
begin
  if Size < SizeOf(Wanted) then
    Exit(-EINVAL);
  if not CopyIn(Wanted, Arguments, SizeOf(Wanted)) then
    Exit(-EFAULT);
  if Wanted.Flags <> PosixThread then
    Exit(-ENOSYS);
  if Wanted.ThreadPointer >= LowHalfEnd then
    Exit(-EPERM);
  if IsForbidden('A new thread') then
    Exit(-EAGAIN);
  Frame := Caller;
  Frame.Rax := 0;
  Place := FrameBelow(Wanted.Stack + Wanted.StackSize);
  if not CopyOut(Place, Frame, SizeOf(Frame)) then
    Exit(-EFAULT);
  Task := AllocateObject(TaskRoom);
  if Task = nil then
    Exit(-ENOMEM);
  Task^.FInside := ContextAfterCall(Place);
  Task^.FThreadPointer := Wanted.ThreadPointer;
  Task^.FClearedAtExit := Wanted.ChildId;
  Task^.StackSize := SizeInt(Wanted.StackSize);
  Id := Task^.Id;
  Result := Deliver(Wanted.ParentId, Id, SizeOf(Id));
  if (Result = Success) and PlaceTask(Task) then
    Exit(Id);
  FreeObject(Task);
  if Result = Success then
    Result := -EAGAIN;
end;

end.
