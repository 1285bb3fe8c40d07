{ What each core does for ever: messages, timers, devices, threads. While there is work it polls, and devices
  raise no interrupts. When there has been none for a moment, it halts. }
unit Kernel.Sched.Loop;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

type
  { A source of work. Its methods run in the loop and must not wait. }
  PPoller = ^TPoller;
  TPoller = object
  private
    FNextPoller: PPoller;
  public
    constructor Init;
    { True if it did any work. }
    function Poll(Now: TInstant): Boolean; virtual; abstract;
    { Enables its interrupts and looks once more; false if there is work after all. It may lower WakeAt. }
    function PrepareToSleep(var WakeAt: TInstant): Boolean; virtual;
    { If threads that hang now will make a peer try again, enables its interrupts to hear of that, and says so. }
    function ExpectRetry: Boolean; virtual;
    { Suppresses its interrupts again. }
    procedure Resume; virtual;
  end;

procedure SetUpLoop;
{ To this core. Pollers run in the order in which they were added. }
procedure AddPoller(Poller: PPoller);
{ The time that the core has spent on work, not on looking for it. }
function BusyTimeOn(Core: Integer): TDuration;
procedure RunLoop;

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Cpu, Kernel.Arch.Features, Kernel.Base.Cores, Kernel.Mem.Heap, Kernel.Mem.Vm.Spaces,
  Kernel.Sched.Pulses, Kernel.Sched.Threads, Kernel.Sched.Watchdog, Kernel.Smp.Messages, Kernel.Smp.Tlb;

const
  { About what halting and being woken costs. }
  PollingAfterWork = 100 * Microsecond;

type
  TLoop = record
    Pollers: PPoller;
    BusyTime: TDuration;
  end;

var
  Loop: specialize TCoreLocal<TLoop>;

constructor TPoller.Init;
begin
  FNextPoller := nil;
end;

function TPoller.PrepareToSleep(var WakeAt: TInstant): Boolean;
begin
  Result := True;
end;

function TPoller.ExpectRetry: Boolean;
begin
  Result := False;
end;

procedure TPoller.Resume;
begin
end;

procedure SetUpLoop;
begin
  Loop.Reserve;
end;

procedure AddPoller(Poller: PPoller);
var
  Link: ^PPoller;
begin
  Link := @Loop.Here^.Pollers;
  while Link^ <> nil do
    Link := @Link^^.FNextPoller;
  Link^ := Poller;
end;

function BusyTimeOn(Core: Integer): TDuration;
begin
  Result := Loop.OnCore(Core)^.BusyTime;
end;

{ The watchdog's timer is not set, and setting it would hold up a reply. A client's retry can stand in for it. }
procedure RunUnwatchedThreads(Poller: PPoller);
begin
  if not MayWatchLazily then
    Poller := nil;
  while (Poller <> nil) and not Poller^.ExpectRetry do
    Poller := Poller^.FNextPoller;
  if Poller = nil then
  begin
    StartWatchdog;
    RunReadyThreads;
  end
  else
  begin
    { The retry may come by way of another core. }
    AnnounceListening;
    RunReadyThreads;
    AnnounceWaking;
    Poller^.Resume;
  end;
end;

function DoWork(Pollers: PPoller; Now: TInstant): Boolean;
var
  Poller: PPoller;
begin
  Result := RunDueTimers(Now);
  if HandleMessages then
    Result := True;
  if (CoreTotal > 1) and HasReturnedBlocks(CoreIndex) then
  begin
    LoadSpace(@MainSpace);
    CollectReturnedBlocks;
    Result := True;
  end;
  Poller := Pollers;
  while Poller <> nil do
  begin
    if Poller^.Poll(Now) then
      Result := True;
    Poller := Poller^.FNextPoller;
  end;
  if HasReadyThreads then
  begin
    if WatchThreads then
      RunReadyThreads
    else
      RunUnwatchedThreads(Pollers);
    Result := True;
  end;
end;

function MaySleep(Poller: PPoller; var WakeAt: TInstant): Boolean;
begin
  while (Poller <> nil) and Poller^.PrepareToSleep(WakeAt) do
    Poller := Poller^.FNextPoller;
  if NextTimerDeadline < WakeAt then
    WakeAt := NextTimerDeadline;
  Result := (Poller = nil) and not (HasMessages or HasReturnedBlocks(CoreIndex) or HasReadyThreads);
end;

procedure Sleep(Pollers: PPoller);
var
  WakeAt: TInstant = Never;
begin
  DisableInterrupts;
  AnnounceSleep;
  if MaySleep(Pollers, WakeAt) then
  begin
    ArmWakeUp(WakeAt);
    HaltUntilInterrupt;
  end;
  AnnounceWaking;
  RestoreInterrupts(True);
  FlushStaleTlb;
  while Pollers <> nil do
  begin
    Pollers^.Resume;
    Pollers := Pollers^.FNextPoller;
  end;
end;

procedure RunLoop;
var
  Own: ^TLoop;
  Began: ^TInstant;
  Now, SleepAt: TInstant;
  Worked: Boolean;
begin
  BecomeLoopThread;
  RestoreInterrupts(True);
  Own := Loop.Here;
  Began := @Pulses[CoreIndex].RoundBegan;
  Now := MonotonicNow;
  SleepAt := Now;
  repeat
    Began^ := Now;
    Worked := DoWork(Own^.Pollers, Now);
    Now := MonotonicNow;
    if Worked then
    begin
      Inc(Own^.BusyTime, Now - Began^);
      SleepAt := Now + PollingAfterWork;
    end
    else if Now >= SleepAt then
    begin
      Began^ := Halted;
      Sleep(Own^.Pollers);
      Now := MonotonicNow;
    end
    { It leaves the processor to the core's sibling. The emulator would only stop and start again, slowly. }
    else if not (IsEmulated in Features) then
      Pause;
  until False;
end;

end.
