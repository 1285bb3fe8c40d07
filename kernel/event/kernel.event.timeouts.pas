{ How long a connection may go on as it is. Traffic only stores the time here; the limits are worked out when
  the connection's timer has to be started. }
unit Kernel.Event.Timeouts;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

const
  { Without a timeout of the service's own, a peer that takes nothing of a backlog for so long is reset. }
  StallLimit = 120 * Second;
  { During a stop, a connection that has nothing under way is closed after so long a silence. Closing it at once
    would race with a request that is already on the wire. }
  QuietLimit = 1 * Second;

type
  TExpiry = (DeadlinePassed, TimedOut, Stalled, FellQuiet);

  TTimeouts = record
    LastActive: TInstant;
    { When the peer last took bytes of a backlog, or the backlog began. }
    LastProgress: TInstant;
    { The service's own limits: Never and 0 are none. }
    Deadline: TInstant;
    IdleLimit: TDuration;
    Draining: Boolean;
    { The first limit to be reached, if nothing happens. With a backlog only progress counts, so that neither
      further writes nor a trickle of input keep a peer that does not read. }
    function Due(Backlogged: Boolean; out Expiry: TExpiry): TInstant;
  end;

implementation

function TTimeouts.Due(Backlogged: Boolean; out Expiry: TExpiry): TInstant;

  procedure Consider(Instant: TInstant; Reason: TExpiry);
  begin
    if Instant < Result then
    begin
      Result := Instant;
      Expiry := Reason;
    end;
  end;

begin
  Result := Deadline;
  Expiry := DeadlinePassed;
  if Backlogged and (IdleLimit = 0) then
    Consider(LastProgress + StallLimit, Stalled)
  else if Backlogged then
    Consider(LastProgress + IdleLimit, TimedOut)
  else if IdleLimit <> 0 then
    Consider(LastActive + IdleLimit, TimedOut);
  if Draining then
    Consider(LastActive + QuietLimit, FellQuiet);
end;

end.
