{ The thread that waits for a stop request, and then takes all cores through the steps of a graceful stop. }
unit Rtl.Service.Stop;

{$include anoa.inc}

interface

{ From now on a stop request drains the services, where it would have ended the program at once. }
procedure SuperviseStop;
procedure WaitUntilStopped;

implementation

uses
  SysUtils, Anoa.Cores, Kernel.Arch.Clock, Kernel.Console, Kernel.Sched.Threads, Kernel.Sched.Waiting,
  Kernel.Service.Farewell, Kernel.Service.Hosts, Kernel.Service.Loop, Kernel.Service.Sessions, Kernel.Shutdown,
  Kernel.Time, Rtl.Faults, Rtl.Threads;

const
  { For handshakes that were under way when the listeners closed. }
  HandshakeAllowance = 100 * Millisecond;
  { For the OnClose of connections that outlasted the grace period. }
  ResetAllowance = 500 * Millisecond;
  ExitCodeUnheeded = 143;

type
  TStep = (Refuse, Drain, Quiesce, StopInstances);

var
  Supervised, Stopped: LongInt;
  Awaited: Boolean;
  GraceEnd: TInstant;

procedure DrainCore;
begin
  if WaitForSessions(GraceEnd) then
    Exit;
  Log(['the grace period has ended; connections reset on core ', CurrentCore, ': ', ResetSessions]);
  WaitForSessions(GraceEnd + ResetAllowance);
end;

procedure StopCoreInstances;
var
  Host: PHost;
begin
  Host := FirstHost;
  while Host <> nil do
  begin
    try
      if Host^.State = HostRunning then
        Host^.Stop();
    except
      ReportException('OnStop');
    end;
    Host := Host^.Next;
  end;
end;

procedure TakeStep(Step: Pointer);
begin
  case TStep(Step^) of
    Refuse: RefuseNewSessions;
    Drain: DrainCore;
    Quiesce: WaitForHandlers(GraceEnd);
    StopInstances: StopCoreInstances;
  end;
end;

{ No core begins a step until all have ended the one before, since a handler may rely on another core's instance. }
procedure TakeEverywhere(Step: TStep);
var
  Core: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @TakeStep, @Step);
end;

procedure Supervise(Unused: Pointer);
begin
  WaitForStopRequest;
  GraceEnd := BeginGracePeriod;
  TakeEverywhere(Refuse);
  SleepUntil(MonotonicNow + HandshakeAllowance);
  TakeEverywhere(Drain);
  Quiescing := True;
  TakeEverywhere(Quiesce);
  TakeEverywhere(StopInstances);
  Stopped := 1;
  WakeWaiters(Stopped);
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
  if not StartProgramThread(0, @Supervise, nil, 'stop') then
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
    WaitWhileEqual(Stopped, 0);
end;

finalization
  Awaited := True;
end.
