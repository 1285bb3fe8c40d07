{ Runs a service's handlers in cells: a connection keeps its cell until it closes, or, if each request is isolated,
  until nothing of a request is left in it. }
unit Rtl.Service.Isolation;

{$include anoa.inc}

interface

uses
  Kernel.Isolation.Cells, Kernel.Service.Sessions;

type
  { Runs in a fresh cell, after a handler that had written nothing was ended by force. }
  TApology = procedure(Session: PSession; Ending: TEnding);

{ Before the host's port opens. With an apology, each request is isolated; without, each connection. }
procedure Isolate(Host: PHost; TimeLimitMs: Integer; Apologize: TApology = nil);

implementation

uses
  SysUtils, Kernel.Isolation.Descriptors, Kernel.Isolation.Pools, Kernel.Isolation.Snapshots, Kernel.Mem.Objects,
  Kernel.Random, Kernel.Sched.Loop, Kernel.Sched.Threads, Kernel.Service.Loop, Kernel.Time, Rtl.Faults,
  Rtl.Service.Checks, Rtl.Threads;

type
  { One for each host, in kernel memory: outside a cell, the program's memory is not to be touched. }
  PIsolation = ^TIsolation;
  TIsolation = record
    Prototype: TPrototype;
    Pool: TCellPool;
    Serve: TEventHandler;
    Apologize: TApology;
  end;

  TVisit = record
    Session: PSession;
    Isolation: PIsolation;
    Ending: TEnding;
  end;

procedure RaiseForbidden(Action: PChar);
begin
  raise EServiceError.Create(Action + ' is not possible in an isolated handler, which must leave nothing behind');
end;

procedure RunInCell(Argument: Pointer);
var
  Visit: ^TVisit absolute Argument;
begin
  SysResetFPU;
  if CurrentCell^.Fresh then
    FillRandom(RandSeed, SizeOf(RandSeed));
  try
    if Visit^.Ending = Returned then
      Visit^.Isolation^.Serve(@Visit^.Session^.Source)
    else
      Visit^.Isolation^.Apologize(Visit^.Session, Visit^.Ending);
  except
    ReportException('a service''s handler');
    if Visit^.Ending = Returned then
      Visit^.Session^.Source.Recover(@Visit^.Session^.Source);
  end;
end;

procedure Vacate(var Isolation: TIsolation; Cell: PCell);
begin
  if Cell^.Tenant <> nil then
    PSession(Cell^.Tenant)^.Tenancy := nil;
  Cell^.Tenant := nil;
  if Cell^.OpenDescriptors > 0 then
    CloseDescriptorsOf(Cell);
  Isolation.Pool.Release(Cell);
end;

{ What the session pointed to is gone with the cell. Its OnClose will come in a fresh one. }
procedure CleanUpAfter(var Visit: TVisit; Cell: PCell);
var
  Session: PSession;
begin
  Session := Visit.Session;
  Session^.Data := nil;
  Session^.Joined := Default(TJoinedBytes);
  if not Assigned(Visit.Isolation^.Apologize) then
    Session^.Close
  else if Session^.HasWritten or not Cell^.Restore or (Cell^.Run(@RunInCell, @Visit) <> Returned) then
    Session^.Reset;
  Session^.Data := nil;
  Vacate(Visit.Isolation^, Cell);
  Session^.Source.Recover(@Session^.Source);
end;

{ Nil if the connection was refused instead. One that the service knows of must get its OnClose, so it waits. }
function MoveIn(var Isolation: TIsolation; Session: PSession): PCell;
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
  Result^.Tenant := Session;
  Session^.Tenancy := @Result^.Tenant;
end;

procedure ServeIsolated(Source: PEventSource);
var
  Visit: TVisit;
  Cell: PCell;
begin
  Visit.Session := SessionOf(Source);
  Visit.Isolation := Visit.Session^.Host^.Isolation;
  if Visit.Session^.Tenancy <> nil then
    Cell := Pointer(Visit.Session^.Tenancy) - PtrUInt(@PCell(nil)^.Tenant)
  else
    Cell := MoveIn(Visit.Isolation^, Visit.Session);
  if Cell = nil then
    Exit;
  Visit.Session^.HasWritten := False;
  Visit.Ending := Returned;
  Visit.Ending := Cell^.Run(@RunInCell, @Visit);
  if (Cell^.Tenant <> nil) and (Visit.Ending <> Returned) then
    CleanUpAfter(Visit, Cell)
  else if (Cell^.Tenant = nil) or Assigned(Visit.Isolation^.Apologize) and (Visit.Session^.Data = nil)
    and (Visit.Session^.Joined.Block = nil) then
    Vacate(Visit.Isolation^, Cell);
end;

{ The instances on all cores have started by now, so the first host takes the snapshot for them all. }
procedure Freeze(Host: PHost; var Shared: Pointer);
var
  Isolation: PIsolation;
begin
  Isolation := Host^.Isolation;
  if Shared = nil then
  begin
    SetUpCells;
    GuardDescriptors;
    Isolation^.Prototype.ThreadVariables := CopyThreadVariables;
    Isolation^.Prototype.Snapshot := TakeSnapshot;
    if Isolation^.Prototype.Snapshot = nil then
      OutOfMemoryError;
    Shared := Isolation;
  end;
  Isolation^.Prototype.ThreadVariables := PIsolation(Shared)^.Prototype.ThreadVariables;
  Isolation^.Prototype.Snapshot := PIsolation(Shared)^.Prototype.Snapshot;
  Isolation^.Serve := Host^.Handler;
  Host^.Handler := @ServeIsolated;
  Host^.ChoosesRoot := True;
end;

procedure Isolate(Host: PHost; TimeLimitMs: Integer; Apologize: TApology);
var
  Isolation: PIsolation;
begin
  if TimeLimitMs < 1 then
    RaiseOutOfRange('The time limit', TimeLimitMs, 1, MaxInt);
  if (Host^.State <> HostStarting) or (Host^.Isolation <> nil) then
    raise EServiceError.Create('A service asks for isolation once, in its constructor or in OnStart');
  Isolation := AllocateObject(SizeOf(TIsolation));
  if Isolation = nil then
    OutOfMemoryError;
  Isolation^.Prototype.TimeLimit := TimeLimitMs * Millisecond;
  Isolation^.Prototype.RaiseForbidden := @RaiseForbidden;
  Isolation^.Apologize := Apologize;
  Isolation^.Pool.Init(@Isolation^.Prototype);
  AddPoller(@Isolation^.Pool);
  Host^.Isolation := Isolation;
  Host^.BeforeOpening := @Freeze;
end;

end.
