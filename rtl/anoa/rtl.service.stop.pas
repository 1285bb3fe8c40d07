{ A thread on each core waits for a stop request, and then takes its core through the steps of a graceful stop.
  The threads are made beforehand, since a stop must also work when memory has run out. }
unit Rtl.Service.Stop;

{$include anoa.inc}

interface

{ From now on a stop request drains the services, where it would have ended the program at once. }
procedure SuperviseStop;
procedure WaitUntilStopped;

implementation

{ Kernel.Event.Linger is here for its finalization, which is the last step of a stop. }
uses
  SysUtils, Anoa.Cores, Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Time, Kernel.Boot.Shutdown, Kernel.Console,
  Kernel.Event.Instances, Kernel.Event.Linger, Kernel.Event.Reactor, Kernel.Process, Kernel.Sched.Threads,
  Kernel.Sched.Waiting, Rtl.Faults, Rtl.Service.Connections, Rtl.Threads;

const
  { For handshakes that were under way when the listeners closed. }
  HandshakeAllowance = 100 * Millisecond;
  { For the OnClose of connections that outlasted the grace period. }
  ResetAllowance = 500 * Millisecond;

var
  Supervised, Supervisors, Arrivals, Stopped: LongInt;
  Threads: array[0..MaxCores - 1] of PThread;
  Awaited: Boolean;

procedure DrainCore(GraceEnd: TInstant);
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

{ No core begins a step until all have ended the one before, since a handler may rely on another core's instance.
  It takes no lock: with more cores than the host has, each core that spins for one uses up a slice of the host's time. }
procedure Barrier;
var
  Core: Integer;
begin
  if InterlockedIncrement(Arrivals) mod CoreCount <> 0 then
    Park
  else
    for Core := 0 to CoreCount - 1 do
      if Core <> CurrentCore then
        Unpark(Threads[Core]);
end;

{ One core after the other, once all have arrived. Core 0 returns when all are done. }
procedure StopInstancesInTurn;
begin
  if InterlockedIncrement(Arrivals) mod CoreCount = 0 then
    Unpark(Threads[0]);
  Park;
  StopCoreInstances;
  Unpark(Threads[(CurrentCore + 1) mod CoreCount]);
  if CurrentCore = 0 then
    Park;
end;

procedure StopCore(GraceEnd: TInstant);
begin
  Threads[CurrentCore] := CurrentThread;
  RefuseNewConnections;
  Barrier;
  SleepUntil(MonotonicNow + HandshakeAllowance);
  DrainCore(GraceEnd);
  Barrier;
  Quiescing := True;
  WaitForHandlers(GraceEnd);
  Barrier;
  { Timers and other cores' handlers may have opened connections since. }
  if MonotonicNow < GraceEnd then
    DrainCore(GraceEnd);
  StopInstancesInTurn;
end;

procedure Supervise(Unused: Pointer);
var
  GraceEnd: TInstant;
begin
  WaitForStopRequest;
  GraceEnd := BeginGracePeriod;
  StopCore(GraceEnd);
  if CurrentCore <> 0 then
    Exit;
  Stopped := 1;
  FutexWake(Stopped);
  SleepUntil(GraceEnd + ResetAllowance);
  if not Awaited then
  begin
    Log(['the services have stopped, but the program neither ended nor called WaitForShutdown']);
    ExitMachine(TerminatedCode);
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
  CompleteStop;
end;

finalization
  Awaited := True;
end.
