{ A wire with two ends: every frame that arrives on one NIC leaves by the other, unchanged.

    anoa -r L2Forward --net tap:left --net tap:right }
program L2Forward;

uses
  Anoa.Packets;

procedure Forward(const Source, Target: TFrameQueue);
var
  Burst: array[1..64] of TFrame;
begin
  Target.Send(Burst, Source.Receive(Burst));
end;

procedure Report(Card: Integer; const Counters: TQueueCounters);
begin
  WriteLn('card ', Card, ': received ', Counters.Received, ', oversized ', Counters.Oversized,
    ', sent ', Counters.Sent, ', dropped ', Counters.Dropped);
end;

const
  JumboFrame = 9022;

var
  Left, Right: TFrameQueue;
begin
  Left := OpenCard(0, 1, JumboFrame).TakeQueue;
  Right := OpenCard(1, 1, JumboFrame).TakeQueue;
  WriteLn('forwarding');
  while KeepPolling do
  begin
    Forward(Left, Right);
    Forward(Right, Left);
  end;
  Report(0, Left.Counters);
  Report(1, Right.Counters);
end.
