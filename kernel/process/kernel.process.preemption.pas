{ A sandbox shares no memory with other threads, so it need not cooperate: the timer can take its core away. Preempted
  threads come after all others. Each round of the loop lets one of them run, until the timer rings again. }
unit Kernel.Process.Preemption;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Unwind, Kernel.Base.Time;

const
  { A thread that waits or returns within this time is never preempted. }
  FirstTurn = 30 * Millisecond;

{ For this core. A second call changes nothing. }
procedure EnablePreemption;
{ The kernel and its glue must finish what they have begun. True if, looking outwards from an interrupted thread, the
  program's own code comes before any of theirs. The system unit serves both, and does not count. }
function IsOutsideKernel(const Position: TPosition): Boolean;
{ Requests that take turns all hold their memory at once, where one after the other they might fit. }
function HasRoomToPreempt(BytesHeld: SizeInt): Boolean;
{ Waits for the thread's next turn, while its time limit stands still. }
procedure GiveWay(BytesHeld: SizeInt);

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Mem.Pages, Kernel.Sched.Loop, Kernel.Sched.Threads,
  Kernel.Sched.Waiting, Kernel.Sched.Watchdog;

const
  TimeSlice = 10 * Millisecond;

type
  TPreempted = object(TPoller)
    Queue: TWaitQueue;
    Bytes: SizeInt;
    Enabled, OneIsReady: Boolean;
    function Poll(Now: TInstant): Boolean; virtual;
  end;

var
  Preempted: array[0..MaxCores - 1] of TPreempted;

{$push}{$warn 5024 off: it needs no time}
function TPreempted.Poll(Now: TInstant): Boolean;
begin
  Result := (Bytes > 0) and not OneIsReady and Queue.WakeOne;
  if Result then
    OneIsReady := True;
end;
{$pop}

procedure EnablePreemption;
begin
  if Preempted[CoreIndex].Enabled then
    Exit;
  Preempted[CoreIndex].Init;
  Preempted[CoreIndex].Enabled := True;
  AddPoller(@Preempted[CoreIndex]);
  WatchEvery(TimeSlice);
end;

function IsKernelCode(Address: Pointer): Boolean;
begin
  Result := (Address >= @CodeStart) and (Address < @GlueCodeEnd);
end;

function IsSystemUnitCode(Address: Pointer): Boolean;
begin
  Result := (Address >= @GlueCodeEnd) and (Address < @SystemUnitCodeEnd);
end;

{ In an epilogue the unwinder can miss the caller, whose address then comes right after the saved registers. }
function MayReturnToKernel(Stack: PPointer): Boolean;
const
  SavedRegisters = 6;
var
  Index: Integer;
begin
  for Index := 0 to SavedRegisters do
    if IsReadable(Stack + Index) and (Stack[Index] >= @CodeStart) and (Stack[Index] < @CodeEnd) then
      Exit(IsKernelCode(Stack[Index]));
  Result := False;
end;

function IsOutsideKernel(const Position: TPosition): Boolean;
var
  Trace: TBacktrace;
  Index: Integer = 0;
begin
  if not IsSystemUnitCode(Position.Instruction) then
    Exit(not IsKernelCode(Position.Instruction));
  Unwind(Position, Trace);
  while (Index < Trace.Count - 1) and IsSystemUnitCode(Trace.Addresses[Index]) do
    Inc(Index);
  Result := not (IsKernelCode(Trace.Addresses[Index]) or MayReturnToKernel(Position.Stack));
end;

function HasRoomToPreempt(BytesHeld: SizeInt): Boolean;
const
  FreePerHeld = 2;
var
  Others: SizeInt;
begin
  Others := Preempted[CoreIndex].Bytes;
  Result := (Others = 0) or CanSpare(FreePerHeld * CoreTotal * PagesFor(Others + BytesHeld), ReservedPages);
end;

procedure GiveWay(BytesHeld: SizeInt);
var
  Own: ^TPreempted;
  Left: TDuration;
begin
  Own := @Preempted[CoreIndex];
  Left := TimeLeft;
  SetTimeLeft(Never);
  Inc(Own^.Bytes, BytesHeld);
  Own^.Queue.WaitUninterruptibly;
  Own^.OneIsReady := False;
  Dec(Own^.Bytes, BytesHeld);
  SetTimeLeft(Left);
end;

end.
