{ Congestion control: slow start and congestion avoidance (RFC 5681), counting bytes (RFC 3465). }
unit Kernel.Net.Tcp.Congestion;

{$include kernel.inc}

interface

const
  { In segments (RFC 6928). }
  InitialCongestionWindow = 10;
  LargestCongestionWindow = 2 * 1024 * 1024;

type
  TCongestion = record
  private
    FThreshold, FAcknowledged: Integer;
  public
    { How many bytes may be in the network. }
    Window: Integer;
    procedure Start(Mss: Integer);
    procedure Grow(Acknowledged, Mss: Integer);
    procedure ReactToLoss(InFlight, Mss: Integer);
    procedure ReactToTimeout(InFlight, Mss: Integer; IsFirst: Boolean);
    { What was learned before a pause no longer holds (RFC 5681, 4.1). }
    procedure Restart(Mss: Integer);
  end;

implementation

uses
  Kernel.Base.Sizes, Kernel.Net.Buffer.Wire;

procedure TCongestion.Start(Mss: Integer);
begin
  Window := InitialCongestionWindow * Mss;
  FThreshold := LargestCongestionWindow;
end;

procedure TCongestion.Grow(Acknowledged, Mss: Integer);
begin
  if Window < FThreshold then
    Window := Min(Window + Acknowledged, FThreshold)
  else
  begin
    Inc(FAcknowledged, Acknowledged);
    if FAcknowledged >= Window then
    begin
      Dec(FAcknowledged, Window);
      Window := Min(Window + Mss, LargestCongestionWindow);
    end;
  end;
end;

procedure TCongestion.ReactToLoss(InFlight, Mss: Integer);
begin
  FThreshold := Max(Min(InFlight, Window) div 2, 2 * Mss);
  Window := FThreshold;
  FAcknowledged := 0;
end;

procedure TCongestion.ReactToTimeout(InFlight, Mss: Integer; IsFirst: Boolean);
begin
  if IsFirst then
    ReactToLoss(InFlight, Mss);
  Window := Mss;
end;

procedure TCongestion.Restart(Mss: Integer);
begin
  Window := InitialCongestionWindow * Mss;
end;

end.
