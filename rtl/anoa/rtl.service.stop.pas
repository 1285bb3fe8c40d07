{ A thread on each core waits for a stop request, and then takes its core through the steps of a graceful stop.
  The threads are made beforehand, since a stop must also work when memory has run out. }
unit Rtl.Service.Stop;

{$include anoa.inc}

interface

{ From now on a stop request drains the services, where it would have ended the program at once. }
procedure SuperviseStop;
procedure WaitUntilStopped;

implementation

uses
  SysUtils, Anoa.Cores, Kernel.Arch.Clock, Kernel.Base.Time, Kernel.Boot.Shutdown, Kernel.Console,
  Kernel.Event.Instances, Kernel.Event.Linger, Kernel.Event.Reactor, Kernel.Process, Kernel.Sched.Threads,
  Kernel.Sched.Waiting, Rtl.Faults, Rtl.Service.Connections, Rtl.Threads;

const
  { For handshakes that were under way when the listeners closed. }
  HandshakeAllowance = 100 * Millisecond;
  { For the OnClose of connections that outlasted the grace period. }
  ResetAllowance = 500 * Millisecond;
  ExitCodeUnheeded = 143;

var
  Supervised, Supervisors, Arrivals, Generation, Stopped: LongInt;
  Awaited: Boolean;
  GraceEnd: TInstant;

procedure DrainCore;
begin
  if WaitForConnections(GraceEnd) then
    Exit;
  Log(['the grace period has ended; connections reset on core ', CurrentCore, ': ', ResetConnections]);
  WaitForConnections(MonotonicNow + ResetAllowance);
end;

procedure StopCoreInstances;
var
  Instance: PInstanceState;
begin
  Instance := PInstanceState(FirstInstance);
  while Instance <> nil do
  begin
    try
      if Instance^.Phase in [InstanceStarted..InstanceWithdrawn] then
        Instance^.OnStop();
    except
      ReportException('OnStop');
    end;
    Instance := PInstanceState(Instance^.Next);
  end;
end;

{ No core begins a step until all have ended the one before, since a handler may rely on another core's instance. }
procedure Barrier;
var
  Before: LongInt;
begin
  Before := Generation;
  if InterlockedIncrement(Arrivals) mod CoreCount = 0 then
  begin
    Generation := Before + 1;
    FutexWake(Generation);
  end;
  while Generation = Before do
    FutexWait(Generation, Before);
end;

procedure StopCore;
var
  Core: Integer;
begin
  RefuseNewConnections;
  Barrier;
  SleepUntil(MonotonicNow + HandshakeAllowance);
  DrainCore;
  Barrier;
  Quiescing := True;
  WaitForHandlers(GraceEnd);
  Barrier;
  { Timers and other cores' handlers may have opened connections since. }
  if MonotonicNow < GraceEnd then
    DrainCore;
  for Core := 0 to CoreCount - 1 do
  begin
    Barrier;
    if Core = CurrentCore then
      StopCoreInstances;
  end;
  Barrier;
end;

procedure Supervise(Unused: Pointer);
begin
  WaitForStopRequest;
  if CurrentCore = 0 then
    GraceEnd := BeginGracePeriod;
  StopCore;
  if CurrentCore <> 0 then
    Exit;
  Stopped := 1;
  FutexWake(Stopped);
  SleepUntil(GraceEnd + ResetAllowance);
  if not Awaited then
  begin
    Log(['the services have stopped, but the program neither ended nor called WaitForShutdown']);
    ExitMachine(ExitCodeUnheeded);
  end;
end;

procedure SuperviseStop;
begin
  if InterlockedExchange(Supervised, 1) <> 0 then
    Exit;
  while (Supervisors < CoreCount) and StartProgramThread(Supervisors, @Supervise, nil, 'stop') do
    Inc(Supervisors);
  if Supervisors < CoreCount then
  begin
    Supervised := 0;
    OutOfMemoryError;
  end;
  HandleStopRequests;
end;

procedure WaitUntilStopped;
begin
  Awaited := True;
  while Stopped = 0 do
  begin
    FutexWait(Stopped, 0);
    LeaveKernel;
  end;
end;

finalization
  Awaited := True;
end.
