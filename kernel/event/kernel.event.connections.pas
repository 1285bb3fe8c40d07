{ A session is what a service keeps about one connection. It decides which event is due; the classes and the calls
  of their handlers are above the kernel. A host is one core's part of a service, with its listener and sessions. }
unit Kernel.Event.Connections;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Readiness, Kernel.Base.Time, Kernel.Event.Reactor, Kernel.Event.Timeouts,
  Kernel.Net.Addresses, Kernel.Net.Listeners, Kernel.Net.Streams, Kernel.Sched.Threads, Kernel.Sched.Timers;

const
  { With so many bytes pending, input is held back. }
  CongestionMark = 256 * 1024;
  { Above this, the peer's progress is watched, and input is held back if memory is short. }
  BacklogMark = 16 * 1024;

type
  PSession = ^TSession;
  PInstance = ^TInstance;

  TSessionFlag = (
    { The service has yet to hear of it. }
    Unannounced,
    { Closed by this side: no event but the last one follows. }
    Closing,
    { On its way to another service. }
    Leaving,
    CloseReported, KeptOpen, FinishReported, InFlight, TimerFired,
    { Bytes were written whose progress matters. }
    Watched);
  TSessionFlags = set of TSessionFlag;

  { Unread bytes that were taken from the stream to lie in one piece. The program's heap holds them. }
  TJoinedBytes = record
    Block: PByte;
    Start, Count, Capacity: SizeInt;
  end;

  TSession = record
  private
    procedure Arm;
    function Due(out Expiry: TExpiry): TInstant;
  public
    { The class of a connection, so that a session can be used as an object of it. }
    ObjectClass: Pointer;
    Source: TEventSource;
    Stream: PStream;
    Host: PInstance;
    Core: Integer;
    Flags: TSessionFlags;
    { How many of the unread bytes the service has been told of, and how many are known to hold no line's end. }
    Announced, Searched: SizeInt;
    Joined: TJoinedBytes;
    { What was pending when it was last looked at, with all that was written since. }
    Outstanding: SizeInt;
    Timeouts: TTimeouts;
    Timer: TTimer;
    StreamWatch: TWatch;
    Next, Previous: PSession;
    { For the layer above. }
    Data, SuccessorClass, SuccessorData: Pointer;
    Tag: PtrInt;
    { For isolation: a pointer to this session, which is cleared when it is disposed of. }
    SandboxLink: PPointer;
    HasWritten: Boolean;

    function Available: SizeInt; inline;
    function Connected: Boolean; inline;
    function Congested: Boolean;
    { Whether there are bytes that the service has not been told of, or an end that it wants to hear of. }
    function HasNews: Boolean; inline;
    { Says whether OnReceive is due, and counts the news as told. }
    function TakeNews: Boolean; inline;
    { For a Watched session: whether the peer has taken bytes since the last call. }
    function TakeProgress: Boolean;
    { After TimerFired: whether OnTimeout is due. The session's other limits close it. }
    function TakeTimeout: Boolean;
    function HasEnded: Boolean; inline;
    { Ends a turn in the loop. }
    procedure Settle; inline;
    { Notes bytes just written as a backlog, or as news for OnWritable. }
    procedure Watch(Count: SizeInt);
    { Success, -EFAULT, or -ENOMEM, which resets the connection. }
    function Send(Bytes: PByte; Count: SizeInt): TResult; inline;
    procedure Close;
    procedure Reset;
    procedure SetIdleLimit(Limit: TDuration);
    procedure SetDeadline(Instant: TInstant);
    { Starts the silence that QuietLimit measures. }
    procedure BeginDraining;
    procedure Join(NewServiceInstance: PInstance);
    procedure Leave;
    { Gives up the stream and frees the session. }
    procedure Dispose;
  end;

  TInstance = record
    Next: PInstance;
    Core: Integer;
    Loop: PReactor;
    { What its sessions get. }
    ObjectClass: Pointer;
    Handler, Recover: TEventHandler;
    ChoosesSpace: Boolean;
    Isolation: Pointer;
    { Called, if set, when all hosts of the service have started. Shared is nil for the first of them. }
    BeforeOpening: procedure(Host: PInstance; var Shared: Pointer);
    { The service's instance. }
    Instance: Pointer;
    Stop: procedure of object;
    Listener: PListener;
    Arrivals: TWatch;
    Sessions: PSession;
    SessionCount, SessionLimit: Integer;
    { A session with more than this pending is Watched. }
    WatchMark: SizeInt;
    State: (InstanceStarting, InstanceFailed, InstanceRunning);
    Draining: Boolean;
    { Makes a session of a connected stream, or resets the stream and gives nil. }
    function Adopt(Stream: PStream; Flags: TSessionFlags): PSession;
  end;

function SessionOf(Source: PEventSource): PSession; inline;

implementation

uses
  Kernel.Mem.Objects, Kernel.Mem.Pages;

function SessionOf(Source: PEventSource): PSession;
begin
  Result := PSession(PByte(Source) - PtrUInt(@PSession(nil)^.Source));
end;

procedure Wake(Context: Pointer);
var
  Session: PSession absolute Context;
begin
  Session^.Source.Signal;
end;

function TSession.Available: SizeInt;
begin
  Result := Stream^.Available + Joined.Count;
end;

function TSession.Connected: Boolean;
begin
  Result := not (Closing in Flags) and (Stream^.Failure = NoNetError);
end;

function TSession.Congested: Boolean;
begin
  Result := (Stream^.Pending > BacklogMark) and ((Stream^.Pending >= CongestionMark) or MemoryIsShort);
end;

function TSession.HasNews: Boolean;
begin
  Result := (Available > Announced)
    or ((PeerFinished in Stream^.Flags) and (Flags * [KeptOpen, FinishReported] = [KeptOpen]));
end;

function TSession.TakeNews: Boolean;
begin
  Result := HasNews and (Flags * [Closing, Leaving] = []) and ((Stream^.Pending <= BacklogMark) or not Congested);
  if Result then
  begin
    Announced := Available;
    if PeerFinished in Stream^.Flags then
      Include(Flags, FinishReported);
  end;
end;

function TSession.TakeProgress: Boolean;
begin
  Result := (Stream^.Pending < Outstanding) and Connected;
  if Result then
    Timeouts.LastProgress := RecentNow;
  Outstanding := Stream^.Pending;
  if Outstanding <= Host^.WatchMark then
    Exclude(Flags, Watched)
  else
  begin
    Stream^.NotifyWhenPendingBelow(High(SizeInt));
    if Outstanding > BacklogMark then
      Arm;
  end;
end;

function TSession.HasEnded: Boolean;
begin
  if Flags * [Closing, Leaving] <> [] then
    Result := True
  else if Stream^.Failure <> NoNetError then
    Result := not HasNews
  else
    Result := (PeerFinished in Stream^.Flags) and not (KeptOpen in Flags) and not HasNews;
end;

procedure TSession.Settle;
begin
  Timeouts.LastActive := RecentNow;
  if HasNews and not Congested then
    Source.Signal;
  Source.Done;
end;

procedure TSession.Watch(Count: SizeInt);
begin
  Inc(Outstanding, Count);
  if not (Watched in Flags) then
  begin
    Include(Flags, Watched);
    Outstanding := Stream^.Pending;
    Timeouts.LastProgress := RecentNow;
  end;
  Source.Signal;
end;

function TSession.Send(Bytes: PByte; Count: SizeInt): TResult;
begin
  HasWritten := True;
  Result := Stream^.Send(Bytes, Count);
  if Result < 0 then
    Exit;
  if Result < Count then
  begin
    Reset;
    Exit(-ENOMEM);
  end;
  Result := Success;
  if Stream^.Pending > Host^.WatchMark then
    Watch(Count)
  else if Source.IsIdle then
    Timeouts.LastActive := RecentNow;
end;

procedure TSession.Close;
begin
  if Closing in Flags then
    Exit;
  Include(Flags, Closing);
  Stream^.Finish;
  Stream^.Notify;
end;

procedure TSession.Reset;
begin
  Stream^.Reset;
  Include(Flags, Closing);
  Stream^.Notify;
end;

function TSession.Due(out Expiry: TExpiry): TInstant;
begin
  Result := Timeouts.Due(Stream^.Pending > BacklogMark, Expiry);
end;

{ The timer is never put back: when it comes too early, it is started again. }
procedure TSession.Arm;
var
  Instant: TInstant;
  Expiry: TExpiry;
begin
  Instant := Due(Expiry);
  if (Instant <> Never) and (not Timer.Running or (Instant < Timer.Deadline)) then
    StartTimer(Timer, Instant);
end;

procedure CheckTime(Context: Pointer);
var
  Session: PSession absolute Context;
  Expiry: TExpiry;
begin
  Session^.Timeouts.LastActive := Session^.Host^.Loop^.Corrected(Session^.Timeouts.LastActive);
  Session^.Timeouts.LastProgress := Session^.Host^.Loop^.Corrected(Session^.Timeouts.LastProgress);
  if not Session^.Source.IsIdle then
    Session^.Timeouts.LastActive := RecentNow;
  if Session^.Due(Expiry) > RecentNow then
    Session^.Arm
  else
  begin
    Include(Session^.Flags, TimerFired);
    Session^.Source.Signal;
  end;
end;

function TSession.TakeTimeout: Boolean;
var
  Expiry: TExpiry;
begin
  Exclude(Flags, TimerFired);
  Result := False;
  if Connected and (Due(Expiry) <= RecentNow) then
  begin
    Result := Expiry in [DeadlinePassed, TimedOut];
    case Expiry of
      DeadlinePassed: Timeouts.Deadline := Never;
      TimedOut: Timeouts.LastProgress := RecentNow;
      Stalled: Reset;
      FellQuiet:
        if not (InFlight in Flags) and (Available = 0) and (Stream^.Pending = 0) then
          Close;
    end;
  end;
  Timeouts.LastActive := RecentNow;
  Arm;
end;

procedure TSession.SetIdleLimit(Limit: TDuration);
begin
  if (Limit = Timeouts.IdleLimit) and Source.IsRunning then
    Exit;
  Timeouts.LastActive := RecentNow;
  Timeouts.IdleLimit := Limit;
  Arm;
end;

procedure TSession.SetDeadline(Instant: TInstant);
begin
  Timeouts.Deadline := Instant;
  if Instant <> Never then
    Arm;
end;

procedure TSession.BeginDraining;
begin
  Timeouts.Draining := True;
  Timeouts.LastActive := RecentNow;
  Arm;
end;

procedure TSession.Join(NewServiceInstance: PInstance);
begin
  Host := NewServiceInstance;
  Previous := nil;
  Next := NewServiceInstance^.Sessions;
  if Next <> nil then
    Next^.Previous := @Self;
  NewServiceInstance^.Sessions := @Self;
  Inc(NewServiceInstance^.SessionCount);
  Timeouts.Deadline := Never;
  Timeouts.IdleLimit := 0;
  if NewServiceInstance^.Draining then
    BeginDraining;
end;

procedure TSession.Leave;
begin
  if Previous = nil then
    Host^.Sessions := Next
  else
    Previous^.Next := Next;
  if Next <> nil then
    Next^.Previous := Previous;
  Dec(Host^.SessionCount);
end;

procedure TSession.Dispose;
begin
  Leave;
  if Timer.Running then
    CancelTimer(Timer);
  Stream^.Close;
  if SandboxLink <> nil then
    SandboxLink^ := nil;
  FreeObject(@Self);
end;

function TInstance.Adopt(Stream: PStream; Flags: TSessionFlags): PSession;
begin
  Result := AllocateObject(SizeOf(TSession));
  if Result = nil then
  begin
    Stream^.Abort;
    Exit;
  end;
  Result^.ObjectClass := ObjectClass;
  Result^.Source.Loop := Loop;
  Result^.Source.Handler := Handler;
  Result^.Source.Recover := Recover;
  Result^.Source.ChoosesSpace := ChoosesSpace;
  Result^.Stream := Stream;
  Result^.Core := Core;
  Result^.Flags := Flags;
  Result^.Timer.Handler := @CheckTime;
  Result^.Timer.Context := Result;
  Result^.Join(@Self);
  Stream^.Watchers.Add(Result^.StreamWatch, @Wake, Result);
  Stream^.SetKeepAlive(True);
  Result^.Source.Signal;
end;

end.
