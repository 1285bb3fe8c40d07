{ Each core takes a queue of the card, and waits there for a few frames. }
program packets_cores;

uses
  Anoa.Cores, Anoa.Packets;

var
  Card: TCard;

procedure AwaitFrames(Argument: Pointer);
var
  Queue: TFrameQueue;
  Burst: array[0..0] of TFrame;
begin
  Queue := Card.TakeQueue(CurrentCore);
  while KeepPolling and (Queue.Counters.Received < 10) do
    if Queue.Receive(Burst) > 0 then
      Burst[0].Free;
  WriteLn('core ', CurrentCore, ' was reached');
end;

var
  Other: TTask;
begin
  Card := OpenCard(0, 2);
  WriteLn('polling');
  Other := Spawn(1, @AwaitFrames);
  AwaitFrames(nil);
  Other.Join;
end.
