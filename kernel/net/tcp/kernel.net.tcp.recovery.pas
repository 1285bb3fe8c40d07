{ A sender's account of what is in flight, what is lost, and what to send again (RFC 6675).

  Sequence space from Oldest to Next is outstanding. During recovery, what the peer has not reported below
  LostEdge counts as lost, and has been sent again up to ResendNext. Fast recovery with SACK, NewReno
  without it (RFC 6582) and a timeout differ only in where they put LostEdge. }
unit Kernel.Net.Tcp.Recovery;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Net.Tcp.Congestion, Kernel.Net.Tcp.Scoreboard, Kernel.Net.Tcp.Segments,
  Kernel.Net.Tcp.Sequences;

type
  TFlightPhase = (
    InOrder,
    { The peer has reported a gap, which may be mere reordering. }
    InDoubt,
    FastRecovery,
    { Everything outstanding was declared lost. }
    FullRecovery);

  TFlight = record
  private
    FLostEdge, FResendNext: TSequence;
    { Recovery ends here. }
    FRecoveryStop: TSequence;
    { Next, as it was at the latest retransmission. }
    FNextAtResend: TSequence;
    { From a peer without SACK; each says that one segment has left the network. }
    FDuplicateAcks: Integer;
    FSacked: TScoreboard;
    procedure BeginRecovery(NewPhase: TFlightPhase);
    procedure MoveLostEdge;
    procedure Suspect(IsCertain: Boolean; Now: TInstant);
  public
    { SND.UNA and SND.NXT. Next never goes back. }
    Oldest, Next: TSequence;
    Phase: TFlightPhase;
    { The first lost segment goes out whatever the congestion window says. }
    ResendIsDue: Boolean;
    { The most data in one segment. }
    Mss: Integer;
    Congestion: TCongestion;
    DoubtedSince: TInstant;
    function Outstanding: SizeInt; inline;
    { The bytes thought to be in the network. }
    function Pipe: SizeInt;
    procedure Advance(UpTo: TSequence);
    procedure NoteSacks(const Segment: TSegment; Now: TInstant);
    procedure NoteDuplicateAck(Now: TInstant);
    procedure BeginFastRecovery;
    { Leaves the congestion window to the caller. }
    procedure BeginFullRecovery;
    { Forgets which retransmissions were made, since they seem lost too. }
    procedure RepeatResends;
    function NextLost(out Range: TSequenceRange): Boolean;
    procedure NoteResent(Stop: TSequence);
  end;

implementation

uses
  Kernel.Base.Sizes, Kernel.Net.Buffer.Wire;

const
  DuplicateThreshold = 3;

function TFlight.Outstanding: SizeInt;
begin
  Result := Next - Oldest;
end;

function TFlight.Pipe: SizeInt;
begin
  if Phase < FastRecovery then
    Result := FSacked.MissingBetween(Oldest, Next)
  else
    Result := FSacked.MissingBetween(Oldest, FResendNext) + FSacked.MissingBetween(FLostEdge, Next);
  Result := Max(0, Result - SizeInt(FDuplicateAcks) * Mss);
end;

procedure TFlight.RepeatResends;
begin
  FResendNext := Oldest;
  FNextAtResend := Next;
  ResendIsDue := True;
end;

procedure TFlight.BeginRecovery(NewPhase: TFlightPhase);
begin
  Phase := NewPhase;
  FRecoveryStop := Next;
  RepeatResends;
end;

{ The oldest segment is lost, and so is all that was overtaken. }
procedure TFlight.MoveLostEdge;
begin
  if FLostEdge <= Oldest then
    FLostEdge := Oldest + Min(Mss, Next - Oldest);
  if not FSacked.IsEmpty and (FSacked.Highest > FLostEdge) then
    FLostEdge := FSacked.Highest;
end;

procedure TFlight.BeginFastRecovery;
begin
  Congestion.ReactToLoss(Outstanding, Mss);
  BeginRecovery(FastRecovery);
  FLostEdge := Oldest;
  MoveLostEdge;
end;

{ The peer may have discarded what it reported (RFC 2018, 8). }
procedure TFlight.BeginFullRecovery;
begin
  FSacked.Clear;
  FDuplicateAcks := 0;
  BeginRecovery(FullRecovery);
  FLostEdge := Next;
end;

procedure TFlight.Advance(UpTo: TSequence);
var
  Acknowledged: SizeInt;
begin
  Acknowledged := UpTo - Oldest;
  { A window that was not used has proved nothing (RFC 7661). }
  if (Phase <> FastRecovery) and (2 * Outstanding >= Congestion.Window) then
    Congestion.Grow(Acknowledged, Mss);
  Oldest := UpTo;
  if Phase = InOrder then
    Exit;
  FSacked.ForgetBelow(UpTo);
  if (Phase = InDoubt) or (UpTo >= FRecoveryStop) then
  begin
    FDuplicateAcks := 0;
    ResendIsDue := False;
    if FSacked.IsEmpty then
      Phase := InOrder
    else
      Phase := InDoubt;
    Exit;
  end;
  { A partial acknowledgement (RFC 6582, 3.2). }
  FDuplicateAcks := Max(0, FDuplicateAcks - (Acknowledged - 1) div Mss);
  if FResendNext <= UpTo then
    RepeatResends;
  MoveLostEdge;
end;

procedure TFlight.Suspect(IsCertain: Boolean; Now: TInstant);
begin
  if Phase = InOrder then
  begin
    Phase := InDoubt;
    DoubtedSince := Now;
  end;
  if (Phase = InDoubt) and IsCertain then
    BeginFastRecovery;
end;

procedure TFlight.NoteSacks(const Segment: TSegment; Now: TInstant);
var
  Block: Integer;
  Range: TSequenceRange;
begin
  for Block := 0 to Segment.SackCount - 1 do
  begin
    Range := Segment.Sacks[Block];
    if (Range.Start - Oldest > 0) and (Range.Start - Oldest < Range.Stop - Oldest)
      and (Range.Stop - Oldest <= Outstanding) then
      FSacked.Add(Range);
  end;
  if FSacked.IsEmpty then
    Exit;
  Suspect(Outstanding - FSacked.MissingBetween(Oldest, Next) > (DuplicateThreshold - 1) * Mss, Now);
  if Phase = InDoubt then
    Exit;
  MoveLostEdge;
  { Data that was sent after every retransmission has overtaken them. }
  if FSacked.Highest > FNextAtResend then
    RepeatResends;
end;

procedure TFlight.NoteDuplicateAck(Now: TInstant);
begin
  if Phase = FullRecovery then
    Exit;
  if SizeInt(FDuplicateAcks) * Mss < Outstanding then
    Inc(FDuplicateAcks);
  Suspect(FDuplicateAcks >= DuplicateThreshold, Now);
end;

function TFlight.NextLost(out Range: TSequenceRange): Boolean;
begin
  Range := FSacked.FirstGap(FResendNext, FLostEdge);
  Result := Range.Start < Range.Stop;
end;

procedure TFlight.NoteResent(Stop: TSequence);
begin
  FResendNext := Stop;
  FNextAtResend := Next;
  ResendIsDue := False;
end;

end.
