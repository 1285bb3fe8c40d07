{ What the protocols in services/ need of a connection beyond the public API. }
unit Rtl.Service.Controls;

{$include anoa.inc}

interface

uses
  Anoa.Service;

type
  TConnectionControls = class helper for TConnection
  strict private
    function GetTag: PtrInt;
    procedure SetTag(Value: PtrInt);
  public
    { OnTimeout comes so long from now, whatever the traffic. 0 withdraws it. }
    procedure SetDeadline(DelayMs: Integer);
    { Whether so much is pending that the loop holds OnReceive back. }
    function Congested: Boolean;
    { For a handler: waits until at most Limit bytes are pending. False if the connection has ended, or if the peer
      took nothing for TimeoutMs (0 is no limit). }
    function WaitUntilPending(Limit: SizeInt; TimeoutMs: Integer): Boolean;
    { For a handler: waits until bytes are available. False on a timeout, or if none can come any more. }
    function WaitForData(TimeoutMs: Integer): Boolean;
    { When the running handler has returned, this service gets OnClose, and Data, timeouts and flags are cleared.
      Then this core's instance of the class, started if need be, gets OnAccept and the unread bytes. }
    procedure HandOver(ServiceClass: TMicroserviceClass; NewData: TObject = nil);
    { Zero at first. }
    property Tag: PtrInt read GetTag write SetTag;
  end;

implementation

uses
  Kernel.Base.Time, Kernel.Event.Connections, Kernel.Net.Streams, Kernel.Process, Kernel.Sched.Waiting, Rtl.Endpoints,
  Rtl.Service.Checks;

function TConnectionControls.GetTag: PtrInt;
begin
  Result := LocalSession(Self)^.Tag;
end;

procedure TConnectionControls.SetTag(Value: PtrInt);
begin
  LocalSession(Self)^.Tag := Value;
end;

procedure TConnectionControls.SetDeadline(DelayMs: Integer);
begin
  LocalSession(Self)^.SetDeadline(DeadlineAfter(DelayMs));
end;

function TConnectionControls.Congested: Boolean;
begin
  Result := LocalSession(Self)^.Congested;
end;

function TConnectionControls.WaitUntilPending(Limit: SizeInt; TimeoutMs: Integer): Boolean;
var
  Session: PSession;
  Deadline: TInstant;
  Before: SizeInt;
begin
  Session := LocalSession(Self);
  Deadline := DeadlineAfter(TimeoutMs);
  while Session^.Connected and (Session^.Stream^.Pending > Limit) do
  begin
    Before := Session^.Stream^.Pending;
    Session^.Stream^.NotifyWhenPendingBelow(High(SizeInt));
    Result := WaitForChange(Session^.Stream^.Watchers, Deadline);
    LeaveKernel;
    if not Result then
      Exit;
    if Session^.Stream^.Pending < Before then
      Deadline := DeadlineAfter(TimeoutMs);
  end;
  Result := Session^.Connected;
end;

function TConnectionControls.WaitForData(TimeoutMs: Integer): Boolean;
var
  Session: PSession;
  Deadline: TInstant;
begin
  Session := LocalSession(Self);
  Deadline := DeadlineAfter(TimeoutMs);
  while (Session^.Available = 0) and Session^.Connected and not PeerFinished
    and WaitForChange(Session^.Stream^.Watchers, Deadline) do
    ;
  Result := Session^.Available > 0;
end;

procedure TConnectionControls.HandOver(ServiceClass: TMicroserviceClass; NewData: TObject);
var
  Session: PSession;
begin
  Session := LocalSession(Self);
  Session^.SuccessorClass := ServiceClass;
  Session^.SuccessorData := NewData;
  Include(Session^.Flags, Leaving);
  Session^.Source.Signal;
end;

end.
