{ A core's reactor: a queue of sources that have events, and a pool of workers in the leader/followers pattern. The
  leader takes events from the queue. If a handler waits, it keeps its worker, and a follower becomes the leader. }
unit Kernel.Event.Reactor;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Sched.Threads, Kernel.Sched.Timers;

const
  { On one core. While so many handlers wait, other events wait for one of them to return. }
  MaxWorkers = 10000;

type
  PReactor = ^TReactor;
  PEventSource = ^TEventSource;
  PWorker = ^TWorker;

  TEventHandler = procedure(Context: Pointer);
  { Starts a thread on this core that calls Register and Work. Must not wait. }
  TWorkerStarter = function: Boolean;

  { What all sources of one kind have in common. }
  PEventHandlers = ^TEventHandlers;
  TEventHandlers = record
    { It may wait, and ends by calling Done or by freeing the source. }
    Handle: TEventHandler;
    { Takes the place of the rest of Handle, when that has raised an exception. }
    Recover: TEventHandler;
    { Handle loads the address space that it needs. All others get the main process's. }
    ChoosesSpace: Boolean;
  end;

  TSourceState = (SourceIdle, SourceQueued, SourceRunning, SourceSignalledAgain);

  { Embedded in whatever has events, and zeroed at first. Its handler never runs twice at once. }
  TEventSource = record
  private
    FNext: PEventSource;
    FReactor: PReactor;
    FContext: Pointer;
    FState: TSourceState;
  public
    Handlers: PEventHandlers;
    procedure Init(Reactor: PReactor; Context: Pointer); inline;
    { Has the handler called, after its present call if there is one. Never waits. }
    procedure Signal;
    procedure Done; inline;
    function IsIdle: Boolean; inline;
    function IsRunning: Boolean; inline;
    { Whether the caller is its handler. }
    function RunsInThisThread: Boolean;
    property Reactor: PReactor read FReactor;
  end;

  { Lies on its thread's stack. }
  TWorker = record
  private
    FReactor: PReactor;
    FThread: PThread;
    FNextIdle: PWorker;
    FIdleSince: TInstant;
    FLeading, FRetired: Boolean;
    FCurrent: PEventSource;
    procedure RunBatch;
    procedure Idle;
  public
    procedure Register;
    { Handles events until the thread is no longer needed. After an exception, call Recover and then Work again. }
    procedure Work;
    procedure Recover;
  end;

  TReactor = record
  private
    FFirst, FLast: PEventSource;
    { The last to idle is the first to be woken, so the others grow old and retire. }
    FIdle: PWorker;
    FWorkers, FIdleCount: Integer;
    { A worker takes events from the queue, or is on its way to. }
    FHasLeader: Boolean;
    FShortageReported: Boolean;
    FSlowBatchBegan, FSlowBatchEnded: TInstant;
    FRetryTimer, FRetirementTimer: TTimer;
    procedure WakeLeader;
    procedure SpawnWorker;
  public
    { No handler runs, waits or is due. }
    function IsIdle: Boolean;
    { RecentNow stands still during a batch. If the instant is that of the latest slow one, this gives its end. }
    function Corrected(Instant: TInstant): TInstant;
  end;

var
  { Set late in a stop: timers and datagrams start no more handlers. }
  Quiescing: Boolean;

{ Once, at set-up. }
procedure SetUpReactors(Starter: TWorkerStarter);
function LocalReactor: PReactor;
{ For the program's end: no core starts another batch of events. }
procedure HaltReactors;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Console, Kernel.Mem.Pages, Kernel.Mem.Vm.Spaces;

const
  { After so many events, or so long, the core's devices and other threads get their turn. It is well above what a poll
    receives, or a backlog would never shrink, and each request in it would be acknowledged ahead of its reply. }
  BatchSize = 256;
  { Short, because other cores' frames may have to pass through this one. }
  BatchTime = 2 * Millisecond;
  RetirementAge = 2 * Second;
  SpawnRetryDelay = 10 * Millisecond;

var
  Reactors: specialize TCoreLocal<TReactor>;
  StartWorker: TWorkerStarter;
  Halted: Boolean;

procedure SetUpReactors(Starter: TWorkerStarter);
begin
  Reactors.Reserve;
  StartWorker := Starter;
end;

function LocalReactor: PReactor;
begin
  Result := Reactors.Here;
end;

procedure HaltReactors;
begin
  Halted := True;
end;

procedure TEventSource.Init(Reactor: PReactor; Context: Pointer);
begin
  FReactor := Reactor;
  FContext := Context;
end;

procedure TEventSource.Signal;
var
  Owner: PReactor;
begin
  if FState = SourceIdle then
  begin
    FState := SourceQueued;
    FNext := nil;
    Owner := FReactor;
    if Owner^.FFirst = nil then
      Owner^.FFirst := @Self
    else
      Owner^.FLast^.FNext := @Self;
    Owner^.FLast := @Self;
    if not Owner^.FHasLeader then
      Owner^.WakeLeader;
  end
  else if FState = SourceRunning then
    FState := SourceSignalledAgain;
end;

procedure TEventSource.Done;
begin
  if FState = SourceRunning then
    FState := SourceIdle
  else
  begin
    FState := SourceIdle;
    Signal;
  end;
end;

function TEventSource.IsIdle: Boolean;
begin
  Result := FState = SourceIdle;
end;

function TEventSource.IsRunning: Boolean;
begin
  Result := FState >= SourceRunning;
end;

function TEventSource.RunsInThisThread: Boolean;
var
  Worker: PWorker;
begin
  Worker := CurrentThread^.WaitContext;
  Result := (Worker <> nil) and (Worker^.FCurrent = @Self);
end;

procedure WakeLeaderIfNeeded(Context: Pointer);
var
  Reactor: PReactor absolute Context;
begin
  if (Reactor^.FFirst <> nil) and not Reactor^.FHasLeader then
    Reactor^.WakeLeader;
end;

{ All but the most recent of the workers that have been idle for long. }
procedure RetireWorkers(Context: Pointer);
var
  Reactor: PReactor absolute Context;
  Kept, Old: PWorker;
begin
  Kept := Reactor^.FIdle;
  while (Kept <> nil) and (Kept^.FNextIdle <> nil) do
  begin
    Old := Kept^.FNextIdle;
    if RecentNow - Old^.FIdleSince < RetirementAge then
      Kept := Old
    else
    begin
      Kept^.FNextIdle := Old^.FNextIdle;
      Dec(Reactor^.FIdleCount);
      Dec(Reactor^.FWorkers);
      Old^.FRetired := True;
      Unpark(Old^.FThread);
    end;
  end;
  if Reactor^.FWorkers > 1 then
    StartTimer(Reactor^.FRetirementTimer, RecentNow + RetirementAge div 2);
end;

procedure TReactor.WakeLeader;
begin
  if FIdle = nil then
    SpawnWorker
  else
  begin
    FHasLeader := True;
    Unpark(FIdle^.FThread);
    FIdle := FIdle^.FNextIdle;
    Dec(FIdleCount);
  end;
end;

{ The waiting handlers of all cores may wake together, and each then needs memory for its reply. }
function CanAfford(Workers: Integer): Boolean;
const
  PagesToReply = 2;
begin
  Result := CanSpare(PagesToReply * Workers * CoreTotal, 2 * ReservedPages);
end;

{ The starter is the run-time library's, whose globals a sandbox may have spoiled in its own copy. }
function StartWorkerInMainSpace: Boolean;
var
  Loaded: PAddressSpace;
begin
  Loaded := LoadedSpace;
  LoadSpace(@MainSpace);
  Result := StartWorker();
  LoadSpace(Loaded);
end;

procedure TReactor.SpawnWorker;
begin
  FHasLeader := (FWorkers < MaxWorkers) and ((FWorkers = 0) or CanAfford(FWorkers)) and StartWorkerInMainSpace;
  if FHasLeader then
  begin
    Inc(FWorkers);
    FRetirementTimer.Handler := @RetireWorkers;
    FRetirementTimer.Context := @Self;
    if (FWorkers > 1) and not FRetirementTimer.Running then
      StartTimer(FRetirementTimer, RecentNow + RetirementAge);
    Exit;
  end;
  if not FShortageReported then
    Log(['no thread is left for events on core ', CoreIndex, ': ', FWorkers, ' handlers are waiting']);
  FShortageReported := True;
  FRetryTimer.Handler := @WakeLeaderIfNeeded;
  FRetryTimer.Context := @Self;
  if not FRetryTimer.Running then
    StartTimer(FRetryTimer, RecentNow + SpawnRetryDelay);
end;

function TReactor.IsIdle: Boolean;
begin
  Result := (FFirst = nil) and (FIdleCount = FWorkers);
end;

function TReactor.Corrected(Instant: TInstant): TInstant;
begin
  Result := Instant;
  if Instant = FSlowBatchBegan then
    Result := FSlowBatchEnded;
end;

{ The scheduler calls this when the leader's handler is about to wait. }
procedure StopLeading(Context: Pointer);
var
  Worker: PWorker absolute Context;
begin
  Worker^.FLeading := False;
  Worker^.FReactor^.FHasLeader := False;
  WakeLeaderIfNeeded(Worker^.FReactor);
end;

procedure TWorker.Register;
begin
  FReactor := Reactors.Here;
  FThread := CurrentThread;
  FThread^.WaitContext := @Self;
  FLeading := True;
  FRetired := False;
end;

{ Reading the clock costs, so it is done only after 1, 4 and 16 events, and only if more are due. }
procedure TWorker.RunBatch;
var
  Source: PEventSource;
  Granted, Left: Integer;
  Ended: TInstant;
begin
  FThread^.BeforeWait := @StopLeading;
  Granted := 1;
  Left := 1;
  repeat
    Source := FReactor^.FFirst;
    if Source = nil then
      Break;
    FReactor^.FFirst := Source^.FNext;
    Source^.FState := SourceRunning;
    FCurrent := Source;
    if not Source^.Handlers^.ChoosesSpace then
      UseMainSpace;
    Source^.Handlers^.Handle(Source^.FContext);
    Dec(Left);
    if (Left = 0) and (FReactor^.FFirst <> nil) and (Granted < BatchSize)
      and (MonotonicNow - RecentNow < BatchTime) then
    begin
      Left := 3 * Granted;
      Inc(Granted, Left);
    end;
  until (Left = 0) or not FLeading;
  FThread^.BeforeWait := nil;
  Ended := MonotonicNow;
  if Ended - RecentNow > BatchTime then
  begin
    FReactor^.FSlowBatchBegan := RecentNow;
    FReactor^.FSlowBatchEnded := Ended;
  end;
end;

procedure TWorker.Idle;
begin
  FIdleSince := RecentNow;
  FNextIdle := FReactor^.FIdle;
  FReactor^.FIdle := @Self;
  Inc(FReactor^.FIdleCount);
  Park;
  FLeading := True;
end;

procedure TWorker.Work;
begin
  FThread^.BeforeWait := nil;
  repeat
    { Back from a handler that waited, it leads unless another does. }
    if not FReactor^.FHasLeader then
    begin
      FReactor^.FHasLeader := True;
      FLeading := True;
    end;
    if Halted or not FLeading then
      Idle
    else if FReactor^.FFirst = nil then
    begin
      FReactor^.FHasLeader := False;
      Idle;
    end
    else
    begin
      RunBatch;
      if FLeading and (FReactor^.FFirst <> nil) then
        YieldThread;
    end;
  until FRetired;
  UseMainSpace;
end;

procedure TWorker.Recover;
begin
  FCurrent^.Handlers^.Recover(FCurrent^.FContext);
end;

end.
