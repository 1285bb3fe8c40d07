{ What becomes of a thread that faults. A page that was to come on first touch is supplied; CopyIn and CopyOut fail; the
  program's own code gets an exception; anything else kills the process. }
unit Kernel.Process.Faults;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Traps, Kernel.Arch.Unwind, Kernel.Base.Cores, Kernel.Process;

const
  FaultNames: array[TFault] of PChar = ('access violation', 'illegal instruction', 'division by zero',
    'floating-point division by zero', 'floating-point overflow', 'floating-point underflow',
    'invalid floating-point operation', 'out of memory');

var
  { The run-time library's. It runs on the thread whose code has faulted, and does not return. }
  RaiseFault: procedure(Fault: TFault);
  { The same for the code of a C library. }
  RaiseLibraryFault: procedure(Fault: TFault);
  { Where that fault happened. }
  LastFaultTrace: specialize TCoreLocal<TBacktrace>;
  { With C libraries: runs on a thread that has touched a thread block which it does not have yet. }
  SupplyThreadBlock: TTrapHandler;

procedure SetUpFaults;
{ Returned if the thread can resume; otherwise why the machine must end. }
function HandleFault(var Frame: TTrapFrame): TEnding;
{ Gives the thread's stack the pages that ContinueOnThread needs. }
function MakeRoomOnThread(const Frame: TTrapFrame): Boolean;
function IsLibraryCode(Address: PtrUInt): Boolean;
{ In the timer's interrupt: ends a sandbox that has been killed or is past its time limit, and else lets the process
  preempt its thread. }
procedure EnforceKill(var Frame: TTrapFrame);

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Copy, Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Sizes, Kernel.Base.Time,
  Kernel.Mem.Heap, Kernel.Mem.Pressure, Kernel.Mem.Stacks, Kernel.Mem.Vm.Faults, Kernel.Mem.Vm.Quotas,
  Kernel.Sched.Threads;

procedure SetUpFaults;
begin
  LastFaultTrace.Reserve;
end;

function IsLibraryCode(Address: PtrUInt): Boolean;
begin
  Result := Assigned(RaiseLibraryFault) and IsMappable(Address, 1) and Allows(LookUpPage(Address), ExecuteAccess);
end;

{ Returned if the thread has been taken out of its process, or may go on for now. }
function Kill(var Frame: TTrapFrame; Ending: TEnding; CanGoOn: Boolean): TEnding;
var
  Process: PProcess;
begin
  if (CurrentThread = nil) or not InSandbox then
    Exit(Ending);
  Process := CurrentProcess;
  if Process^.Ending = Returned then
    Process^.Ending := Ending;
  CurrentThread^.KillAt := 0;
  if Process^.Evict(Frame, not CanGoOn) then
    Result := Returned
  else
    Result := Ending;
end;

{ Only the program's own code can go on with an exception: the kernel may have been in the middle of something. With a
  wild stack pointer, raising it would fault again for ever. }
function IsInProgram(const Frame: TTrapFrame): Boolean;
begin
  Result := Assigned(RaiseFault) and Frame.HadInterruptsEnabled and CurrentThread^.RunsProgram
    and ((Frame.Rip < PtrUInt(@CodeStart)) or (Frame.Rip >= PtrUInt(@KernelCodeEnd)))
    and not (InSandbox and not IsInsideStack(Frame.Rsp));
end;

procedure RaiseInProgram(var Frame: TTrapFrame; Fault: TFault);
begin
  Unwind(Frame.Position, LastFaultTrace.Here^);
  if IsLibraryCode(Frame.Rip) then
    Frame.Redirect(CodePointer(RaiseLibraryFault), Ord(Fault), Pointer(Frame.Rsp))
  else
    Frame.Redirect(CodePointer(RaiseFault), Ord(Fault), Pointer(Frame.Rsp));
end;

{ Sandboxes stop at their limit, and short of the last pages: other threads cannot survive a fault that finds none. }
function AfterSupplyingPage(var Frame: TTrapFrame): TEnding;
begin
  if (CurrentThread = nil) or not InSandbox
    or CurrentProcess^.Space^.MayGrow(FirmDemand) and MayClaim(ForFrame, 0) then
    Exit(Returned);
  FixUpCopy(Frame.Rip);
  Result := Kill(Frame, MemoryRanOut, True);
end;

{ C believes that it has the memory which malloc has promised, so its pages may come from the reserve. On a stack of its
  own, as when a thread starts or ends, it cannot even wait for them. }
function Resolve(const Frame: TTrapFrame): TResolution;
var
  Claim: TClaim = ForProgram;
begin
  if Assigned(RaiseLibraryFault) and not InSandbox then
    if not IsStackAddress(Frame.Rsp) then
      Claim := ForStack
    else if IsLibraryCode(Frame.Rip) then
      Claim := ForUrgentWork;
  Result := ResolvePageFault(Frame.Address, Frame.Access, Claim);
end;

{ On the thread's own stack. Memory that this core keeps for reuse may do, or other threads may be about to free some. }
procedure WaitForPage(var Frame: TTrapFrame);
const
  { C cannot be given an exception. }
  LongestWaits: array[Boolean] of TDuration = (500 * Millisecond, 10 * Second);
var
  GiveUpAt: TInstant;
begin
  GiveUpAt := MonotonicNow + LongestWaits[IsLibraryCode(Frame.Rip)];
  repeat
    TrimHeap;
    TrimStacks;
    if Resolve(Frame) <> NoMemoryForPage then
      Exit;
    SleepUntil(MonotonicNow + 5 * Millisecond);
  until MonotonicNow >= GiveUpAt;
  RaiseInProgram(Frame, OutOfMemory);
end;

function MakeRoomOnThread(const Frame: TTrapFrame): Boolean;
var
  Place: PTrapFrame;
begin
  Place := Frame.PlaceOnThread;
  Result := (GrowStack(PtrUInt(Place), Frame.Rsp) = Grown) and (GrowStack(PtrUInt(Place + 1), Frame.Rsp) = Grown);
end;

function HandleShortage(var Frame: TTrapFrame): TEnding;
begin
  Result := Returned;
  if FixUpCopy(Frame.Rip) then
    Exit;
  { A sandbox would keep others from the memory that it waits for. And outside a mapping, the heap may be in the middle
    of a change, while raising an exception needs it. }
  if not (IsInProgram(Frame) and IsMappable(Frame.Address, 1)) or InSandbox then
    Exit(Kill(Frame, MemoryRanOut, False));
  if MakeRoomOnThread(Frame) then
    ContinueOnThread(Frame, @WaitForPage)
  else
    RaiseInProgram(Frame, OutOfMemory);
end;

{ Thread-locals lie below the thread pointer, and the block above it. }
function LacksThreadBlock(const Frame: TTrapFrame): Boolean;
begin
  Result := Assigned(SupplyThreadBlock) and (Frame.Address >= NoThreadBlock - GiB) and (Frame.Address < NoThreadBlock + GiB)
    and (CurrentThread^.ThreadPointer = NoThreadBlock) and IsInProgram(Frame);
end;

function HandleFault(var Frame: TTrapFrame): TEnding;
begin
  if LacksThreadBlock(Frame) then
  begin
    if not MakeRoomOnThread(Frame) then
      Exit(StackRanOut);
    ContinueOnThread(Frame, SupplyThreadBlock);
    Exit(Returned);
  end;
  if Frame.IsPageFault and (Frame.Access <> ExecuteAccess) then
    case GrowStack(Frame.Address, Frame.Rsp) of
      Grown: Exit(AfterSupplyingPage(Frame));
      { A sandbox's stack that overflows inside the kernel may take from its guard until the kernel is done. }
      Overflown:
        if not FixUpCopy(Frame.Rip) then
          Exit(Kill(Frame, StackRanOut, InSandbox and ExtendIntoGuard(Frame.Address)))
        else
          Exit(Returned);
      NoPageLeft: Exit(HandleShortage(Frame));
    end;
  if Frame.IsPageFault then
    case Resolve(Frame) of
      Resolved: Exit(AfterSupplyingPage(Frame));
      NoMemoryForPage: Exit(HandleShortage(Frame));
    end;
  Result := Returned;
  if FixUpCopy(Frame.Rip) then
    Exit;
  if IsInProgram(Frame) then
    RaiseInProgram(Frame, Frame.TakeFault)
  else
    Result := Kill(Frame, Corrupted, False);
end;

procedure EnforceKill(var Frame: TTrapFrame);
var
  Process: PProcess;
begin
  Process := CurrentProcess;
  if (Process^.Ending <> Returned) or (MonotonicNow >= CurrentThread^.KillAt) then
    Kill(Frame, TimeRanOut, True)
  else if Assigned(Process^.Preempt) then
    Process^.Preempt(Frame);
end;

end.
