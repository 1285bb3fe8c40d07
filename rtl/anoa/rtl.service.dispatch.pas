{ A connection's turn in the reactor: turns its state into calls of its service's handlers. }
unit Rtl.Service.Dispatch;

{$include anoa.inc}

interface

{ The reactor's handlers. The context is a PConnectionState. }
procedure Serve(Context: Pointer);
procedure CloseAfterException(Context: Pointer);

implementation

uses
  SysUtils, Kernel.Event.Connections, Kernel.Sched.Threads, Rtl.Service.Connections, Rtl.Service.Input;

procedure MoveToSuccessor(Connection: PConnectionState);
begin
  Connection^.Data := Connection^.SuccessorData;
  if Connection^.Successor^.Isolation <> nil then
    PackJoined(Connection);
  Connection^.Successor^.EndReservation;
  Connection^.MoveTo(Connection^.Successor);
end;

{ Each step is marked before it is taken, so after an exception the next turn goes on with the one that follows. }
procedure Conclude(Connection: PConnectionState);
begin
  if Connection^.TakeClose then
    PInstanceState(Connection^.Instance)^.OnClose(Connection^.Owner);
  if Connection^.Data <> nil then
    FreeAndNil(Connection^.Data);
  if Leaving in Connection^.Flags then
    MoveToSuccessor(Connection)
  else
  begin
    if Connection^.Joined.Block <> nil then
      FreeJoined(Connection);
    Connection^.Dispose;
  end;
end;

procedure ServeRareEvents(Connection: PConnectionState; Received: Boolean);
var
  Instance: PInstanceState;
  Progressed: Boolean;
begin
  Instance := PInstanceState(Connection^.Instance);
  Progressed := (Watched in Connection^.Flags) and Connection^.TakeProgress;
  if Progressed and not Connection^.Congested and not (Leaving in Connection^.Flags) then
    Instance^.OnWritable(Connection^.Owner);
  if Received or Progressed then
    Connection^.Timeouts.LastActive := RecentNow;
  if (TimerFired in Connection^.Flags) and Connection^.TakeTimeout and not (Leaving in Connection^.Flags) then
    Instance^.OnTimeout(Connection^.Owner);
end;

{ One turn calls each handler at most once, so a busy connection cannot keep others waiting. }
procedure Serve(Context: Pointer);
var
  Connection: PConnectionState absolute Context;
  Received: Boolean;
begin
  if Unannounced in Connection^.Flags then
  begin
    Exclude(Connection^.Flags, Unannounced);
    PInstanceState(Connection^.Instance)^.OnAccept(Connection^.Owner);
  end;
  Received := Connection^.TakeNews;
  if Received then
    PInstanceState(Connection^.Instance)^.OnReceive(Connection^.Owner);
  if Connection^.Flags * [Watched, TimerFired] <> [] then
    ServeRareEvents(Connection, Received);
  if Connection^.HasEnded then
    Conclude(Connection)
  else
    Connection^.Settle;
end;

procedure CloseAfterException(Context: Pointer);
var
  Connection: PConnectionState absolute Context;
begin
  Connection^.Close;
  Connection^.Source.Signal;
  Connection^.Source.Done;
end;

end.
