{ The hosts of each core: their listeners, and the steps by which they drain when a stop is asked for. }
unit Kernel.Event.Instances;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Event.Connections, Kernel.Net.Addresses;

const
  DefaultSessionLimit = 100000;

{ A host on this core, in the state InstanceStarting. Nil if there is no memory. }
function NewServiceInstance: PInstance;
{ This core's hosts, newest first. They last as long as the machine. }
function FirstInstance: PInstance;
{ On a port that is reserved for this core. False if there is no memory. }
function Listen(Host: PInstance; Port: Word): Boolean;
{ Waits until an outgoing connection is open, and gives the host a session for it. }
function Dial(Host: PInstance; const Remote: TEndpoint; Deadline: TInstant; out Session: PSession): TNetError;

{ The steps of a stop, each for this core. }
procedure RefuseNewSessions;
{ False if some are left at the deadline. }
function WaitForSessions(Deadline: TInstant): Boolean;
{ Returns their number. }
function ResetSessions: Integer;
procedure WaitForHandlers(Deadline: TInstant);

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Event.Reactor, Kernel.Mem.Objects, Kernel.Net.Socket.Routes,
  Kernel.Net.Streams, Kernel.Net.Transports, Kernel.Sched.Threads, Kernel.Sched.Waiting;

const
  { Connections are accepted as they come, so this bounds only the handshakes under way. }
  Backlog = 4096;
  { A stop happens once, so it looks at the sessions at intervals and costs their path nothing. }
  DrainInterval = 2 * Millisecond;

var
  Instances: array[0..MaxCores - 1] of PInstance;
  Draining: array[0..MaxCores - 1] of Boolean;

function NewServiceInstance: PInstance;
begin
  Result := AllocateObject(SizeOf(TInstance));
  if Result = nil then
    Exit;
  Result^.Core := CoreIndex;
  Result^.Loop := LocalReactor;
  Result^.SessionLimit := DefaultSessionLimit;
  Result^.WatchMark := BacklogMark;
  Result^.Draining := Draining[CoreIndex];
  Result^.Next := Instances[CoreIndex];
  Instances[CoreIndex] := Result;
end;

function FirstInstance: PInstance;
begin
  Result := Instances[CoreIndex];
end;

procedure AcceptSession(Context: Pointer);
var
  Host: PInstance absolute Context;
  Stream: PStream;
begin
  Stream := Host^.Listener^.Accept;
  if Host^.SessionCount < Host^.SessionLimit then
    Host^.Adopt(Stream, [Unannounced])
  else
    Stream^.Abort;
end;

function Listen(Host: PInstance; Port: Word): Boolean;
begin
  Host^.Listener := OpenListener(AnyAddress, Port, Backlog);
  Result := Host^.Listener <> nil;
  if not Result then
    Exit;
  Host^.Listener^.Watchers.Add(Host^.Arrivals, @AcceptSession, Host);
  Host^.Listener^.Refusing := Host^.Draining;
end;

function Dial(Host: PInstance; const Remote: TEndpoint; Deadline: TInstant; out Session: PSession): TNetError;
var
  Stream: PStream;
begin
  Session := nil;
  WaitForRoute(Remote);
  Result := ConnectStream(Remote, 0, Stream);
  if Result <> NoNetError then
    Exit;
  while not (StreamConnected in Stream^.Flags) and (Stream^.Failure = NoNetError)
    and WaitForChange(Stream^.Watchers, Deadline) do
    ;
  if StreamConnected in Stream^.Flags then
  begin
    Session := Host^.Adopt(Stream, []);
    if Session = nil then
      Result := OutOfNetMemory;
    Exit;
  end;
  Result := Stream^.Failure;
  if Result = NoNetError then
    Result := ConnectionTimedOut;
  Stream^.Abort;
end;

type
  TSessionVisitor = procedure(Session: PSession);

{ Returns their number. The visitor, if there is one, must not wait. }
function VisitSessions(Visit: TSessionVisitor): Integer;
var
  Host: PInstance;
  Session: PSession;
begin
  Result := 0;
  Host := FirstInstance;
  while Host <> nil do
  begin
    Inc(Result, Host^.SessionCount);
    Session := Host^.Sessions;
    while Assigned(Visit) and (Session <> nil) do
    begin
      Visit(Session);
      Session := Session^.Next;
    end;
    Host := Host^.Next;
  end;
end;

procedure DrainSession(Session: PSession);
begin
  Session^.BeginDraining;
end;

procedure RefuseNewSessions;
var
  Host: PInstance;
begin
  Draining[CoreIndex] := True;
  Host := FirstInstance;
  while Host <> nil do
  begin
    Host^.Draining := True;
    if Host^.Listener <> nil then
      Host^.Listener^.Refusing := True;
    Host := Host^.Next;
  end;
  VisitSessions(@DrainSession);
end;

function WaitForSessions(Deadline: TInstant): Boolean;
begin
  while (VisitSessions(nil) > 0) and (MonotonicNow < Deadline) do
    SleepUntil(MonotonicNow + DrainInterval);
  Result := VisitSessions(nil) = 0;
end;

procedure ResetSession(Session: PSession);
begin
  Session^.Reset;
end;

function ResetSessions: Integer;
begin
  Result := VisitSessions(@ResetSession);
end;

procedure WaitForHandlers(Deadline: TInstant);
begin
  while not LocalReactor^.IsIdle and (MonotonicNow < Deadline) do
    SleepUntil(MonotonicNow + DrainInterval);
end;

end.
