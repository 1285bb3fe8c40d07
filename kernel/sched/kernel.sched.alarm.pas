{ When to set a core's one hardware timer. Setting it costs an exit to the hypervisor, and a ring that finds nothing to
  do costs two or three. This only decides; it touches no hardware. }
unit Kernel.Sched.Alarm;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

const
  { A core that wakes more often than this will most likely be awake again before its alarm rings. }
  MostPostponements = 4;
  PostponementWindow = 200 * Millisecond;

type
  TAlarm = record
  strict private
    FWindowEnd: TInstant;
    FPostponements: Integer;
    function MayPostpone(Now: TInstant): Boolean;
  public
    { Never, or past, while it is not set. }
    RingsAt: TInstant;
    { An overdue alarm does not count: the clock may have jumped, and left the timer behind. }
    function RingsWithin(Span: TDuration; Now: TInstant): Boolean; inline;
    { Whether to set it for a core that is about to halt until WakeAt. }
    function ShouldMove(WakeAt, Now: TInstant): Boolean;
  end;

implementation

function TAlarm.RingsWithin(Span: TDuration; Now: TInstant): Boolean;
begin
  Result := (RingsAt > Now) and (RingsAt - Now <= Span);
end;

function TAlarm.MayPostpone(Now: TInstant): Boolean;
begin
  if Now >= FWindowEnd then
  begin
    FWindowEnd := Now + PostponementWindow;
    FPostponements := 0;
  end;
  Result := FPostponements < MostPostponements;
  Inc(FPostponements, Ord(Result));
end;

function TAlarm.ShouldMove(WakeAt, Now: TInstant): Boolean;
begin
  Result := (WakeAt < RingsAt) or (RingsAt <= Now) or (WakeAt > RingsAt) and MayPostpone(Now);
end;

end.
