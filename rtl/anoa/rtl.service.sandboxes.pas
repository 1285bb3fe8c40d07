{ Runs a service's handlers in sandboxes: a connection keeps its sandbox until it closes, or, if each request is isolated,
  until nothing of a request is left in it. }
unit Rtl.Service.Sandboxes;

{$include anoa.inc}

interface

uses
  Kernel.Event.Connections, Kernel.Process, Kernel.Process.Sandboxes;

type
  { Runs in a fresh sandbox, after a handler that had written nothing was ended by force. }
  TFailureResponse = procedure(Session: PSession; Ending: TEnding);

{ Before the host's port opens. With an failure response, each request is isolated; without, each connection. }
procedure Isolate(Host: PInstance; TimeLimitMs: Integer; RespondToFailure: TFailureResponse = nil);

implementation

uses
  SysUtils, Kernel.Base.Errno, Kernel.Base.Time, Kernel.Event.Reactor, Kernel.Mem.Objects, Kernel.Process.Pools,
  Kernel.Process.Snapshots, Kernel.Random, Kernel.Sched.RemoteCalls, Kernel.Sched.Threads, Rtl.Faults,
  Rtl.Service.Checks, Rtl.Threads;

type
  { One for each host, in kernel memory: outside a sandbox, the program's memory is not to be touched. }
  PIsolation = ^TIsolation;
  TIsolation = record
    Snapshot: PSnapshot;
    TimeLimit: TDuration;
    Pool: TSandboxPool;
    Serve: TEventHandler;
    RespondToFailure: TFailureResponse;
  end;

  TVisit = record
    Session: PSession;
    Isolation: PIsolation;
    Ending: TEnding;
  end;

procedure RaiseNotPossible(Action: PChar);
begin
  raise EServiceError.Create(Action + ' is not possible in an isolated handler, which must leave nothing behind');
end;

procedure RunInSandbox(Argument: Pointer);
var
  Visit: ^TVisit absolute Argument;
begin
  SysResetFPU;
  if CurrentSandbox^.Fresh then
    FillRandom(RandSeed, SizeOf(RandSeed));
  try
    if Visit^.Ending = Returned then
      Visit^.Isolation^.Serve(@Visit^.Session^.Source)
    else
      Visit^.Isolation^.RespondToFailure(Visit^.Session, Visit^.Ending);
  except
    ReportException('a service''s handler');
    if Visit^.Ending = Returned then
      Visit^.Session^.Source.Recover(@Visit^.Session^.Source);
  end;
end;

procedure Vacate(var Isolation: TIsolation; Sandbox: PSandbox);
begin
  if Sandbox^.Owner <> nil then
    PSession(Sandbox^.Owner)^.SandboxLink := nil;
  Sandbox^.Owner := nil;
  Isolation.Pool.Release(Sandbox);
end;

{ What the session pointed to is gone with the sandbox. Its OnClose will come in a fresh one. }
procedure CleanUpAfter(var Visit: TVisit; Sandbox: PSandbox);
var
  Session: PSession;
begin
  Session := Visit.Session;
  Session^.Data := nil;
  Session^.Joined := Default(TJoinedBytes);
  if not Assigned(Visit.Isolation^.RespondToFailure) then
    Session^.Close
  else if Session^.HasWritten or not Sandbox^.Restore or (Sandbox^.Run(@RunInSandbox, @Visit, Visit.Isolation^.TimeLimit) <> Returned) then
    Session^.Reset;
  Session^.Data := nil;
  Vacate(Visit.Isolation^, Sandbox);
  Session^.Source.Recover(@Session^.Source);
end;

{ Nil if the connection was refused instead. One that the service knows of must get its OnClose, so it waits. }
function MoveIn(var Isolation: TIsolation; Session: PSession): PSandbox;
begin
  Result := Isolation.Pool.Acquire;
  if (Result = nil) and (Unannounced in Session^.Flags) then
  begin
    Session^.Reset;
    Session^.Dispose;
    Exit;
  end;
  while Result = nil do
  begin
    SleepUntil(RecentNow + 10 * Millisecond);
    Result := Isolation.Pool.Acquire;
  end;
  Result^.Owner := Session;
  Session^.SandboxLink := @Result^.Owner;
end;

procedure ServeIsolated(Source: PEventSource);
var
  Visit: TVisit;
  Sandbox: PSandbox;
begin
  Visit.Session := SessionOf(Source);
  Visit.Isolation := Visit.Session^.Host^.Isolation;
  if Visit.Session^.SandboxLink <> nil then
    Sandbox := Pointer(Visit.Session^.SandboxLink) - PtrUInt(@PSandbox(nil)^.Owner)
  else
    Sandbox := MoveIn(Visit.Isolation^, Visit.Session);
  if Sandbox = nil then
    Exit;
  Visit.Session^.HasWritten := False;
  Visit.Ending := Returned;
  Visit.Ending := Sandbox^.Run(@RunInSandbox, @Visit, Visit.Isolation^.TimeLimit);
  if (Sandbox^.Owner <> nil) and (Visit.Ending <> Returned) then
    CleanUpAfter(Visit, Sandbox)
  else if (Sandbox^.Owner = nil) or Assigned(Visit.Isolation^.RespondToFailure) and (Visit.Session^.Data = nil)
    and (Visit.Session^.Joined.Block = nil) then
    Vacate(Visit.Isolation^, Sandbox);
end;

{ The instances on all cores have started by now, so the first host takes the snapshot for them all. }
procedure Freeze(Host: PInstance; var Shared: Pointer);
var
  Isolation: PIsolation;

  function MakePool: TResult;
  begin
    Isolation^.Pool.Init(Isolation^.Snapshot);
    Result := Success;
  end;

begin
  Isolation := Host^.Isolation;
  if Shared = nil then
    Shared := TakeSnapshot(CopyThreadVariables);
  if Shared = nil then
    OutOfMemoryError;
  Isolation^.Snapshot := Shared;
  CallOnCore(Host^.Core, @MakePool, InLoop);
  Isolation^.Serve := Host^.Handler;
  Host^.Handler := @ServeIsolated;
  Host^.ChoosesSpace := True;
end;

procedure Isolate(Host: PInstance; TimeLimitMs: Integer; RespondToFailure: TFailureResponse);
var
  Isolation: PIsolation;
begin
  if TimeLimitMs < 1 then
    RaiseOutOfRange('The time limit', TimeLimitMs, 1, MaxInt);
  if (Host^.State <> InstanceStarting) or (Host^.Isolation <> nil) then
    raise EServiceError.Create('A service asks for isolation once, in its constructor or in OnStart');
  Isolation := AllocateObject(SizeOf(TIsolation));
  if Isolation = nil then
    OutOfMemoryError;
  Isolation^.TimeLimit := TimeLimitMs * Millisecond;
  RaiseForbidden := @RaiseNotPossible;
  Isolation^.RespondToFailure := RespondToFailure;
  Host^.Isolation := Isolation;
  Host^.BeforeOpening := @Freeze;
end;

end.
