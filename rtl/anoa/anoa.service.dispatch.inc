{ Part of Anoa.Service: turns a session's state into calls of its service's handlers. }

{ This core's instance of the class, which is started if there is none. }
function HostOf(ServiceClass: TMicroserviceClass): PInstance;
begin
  Result := FirstInstance;
  while (Result <> nil) and ((Result^.State = InstanceFailed) or (TObject(Result^.Instance).ClassType <> ServiceClass)) do
    Result := Result^.Next;
  if Result = nil then
    StartService(ServiceClass, 0, [CurrentCore])
  else if Result^.State = InstanceRunning then
    Exit
  else
    SleepUntil(RecentNow + Millisecond);
  Result := HostOf(ServiceClass);
end;

procedure MoveToSuccessor(Session: PSession);
var
  Successor: PInstance;
begin
  Session^.Data := Session^.SuccessorData;
  Session^.SuccessorData := nil;
  Exclude(Session^.Flags, Leaving);
  Successor := HostOf(TMicroserviceClass(Session^.SuccessorClass));
  Session^.Leave;
  Session^.Join(Successor);
  Session^.Flags := Session^.Flags * [Closing, Watched, TimerFired] + [Unannounced];
  Session^.Announced := 0;
  Session^.Tag := 0;
  Session^.Source.Signal;
  Session^.Source.Done;
end;

{ Each step is marked before it is taken, so after an exception the next turn goes on with the one that follows. }
procedure Conclude(Session: PSession);
begin
  if not (CloseReported in Session^.Flags) then
  begin
    Include(Session^.Flags, CloseReported);
    TMicroservice(Session^.Host^.Instance).OnClose(TConnection(Session));
  end;
  if Session^.Data <> nil then
    TConnection(Session).Data := nil;
  if Leaving in Session^.Flags then
    MoveToSuccessor(Session)
  else
  begin
    if Session^.Joined.Block <> nil then
      FreeMem(Session^.Joined.Block);
    Session^.Dispose;
  end;
end;

procedure ServeRareEvents(Session: PSession; Service: TMicroservice; Received: Boolean);
var
  Progressed: Boolean;
begin
  Progressed := (Watched in Session^.Flags) and Session^.TakeProgress;
  if Progressed and not Session^.Congested and not (Leaving in Session^.Flags) then
    Service.OnWritable(TConnection(Session));
  if Received or Progressed then
    Session^.Timeouts.LastActive := RecentNow;
  if (TimerFired in Session^.Flags) and Session^.TakeTimeout and not (Leaving in Session^.Flags) then
    Service.OnTimeout(TConnection(Session));
end;

{ One turn calls each handler at most once, so a busy connection cannot keep others waiting. }
procedure Serve(Source: PEventSource);
var
  Session: PSession;
  Service: TMicroservice;
  Received: Boolean;
begin
  Session := SessionOf(Source);
  Service := TMicroservice(Session^.Host^.Instance);
  if Unannounced in Session^.Flags then
  begin
    Exclude(Session^.Flags, Unannounced);
    Service.OnAccept(TConnection(Session));
  end;
  Received := Session^.TakeNews;
  if Received then
    Service.OnReceive(TConnection(Session));
  if Session^.Flags * [Watched, TimerFired] <> [] then
    ServeRareEvents(Session, Service, Received);
  if Session^.HasEnded then
    Conclude(Session)
  else
    Session^.Settle;
end;

procedure CloseAfterException(Source: PEventSource);
begin
  SessionOf(Source)^.Close;
  Source^.Signal;
  Source^.Done;
end;

function HandlesWritable(Instance: TMicroservice): Boolean;
var
  OnWritable: procedure(Connection: TConnection) of object;
begin
  OnWritable := @Instance.OnWritable;
  Result := TMethod(OnWritable).Code <> Pointer(@TMicroservice.OnWritable);
end;

procedure AttachInstance(Host: PInstance; Instance: TMicroservice);
begin
  Host^.Instance := Instance;
  Host^.Stop := @Instance.OnStop;
  Host^.ObjectClass := TConnection;
  Host^.Handler := @Serve;
  Host^.Recover := @CloseAfterException;
  if HandlesWritable(Instance) then
    Host^.WatchMark := 0;
end;
