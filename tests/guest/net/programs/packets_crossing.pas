{ A frame crosses from card 1 to card 2, which are wired to each other, and its buffer returns to the pool. }
program packets_crossing;

uses
  Anoa.Cores, Anoa.Packets, GuestChecks;

var
  Near, Far: TFrameQueue;

function FramesInThePool: Integer;
var
  Held: array[0..2000] of TFrame;
  Index: Integer;
begin
  Result := 0;
  while Near.NewFrame(Held[Result]) do
    Inc(Result);
  for Index := 0 to Result - 1 do
    Held[Index].Free;
end;

procedure OpenFarEnd;
begin
  Far := OpenCard(2).TakeQueue;
end;

procedure ReceiveOnAnotherCore;
var
  Burst: array[0..3] of TFrame;
begin
  while KeepPolling and (Far.Receive(Burst) = 0) do ;
  Check((Burst[0].Length = 64) and (Burst[0].Data[0] = 1) and (Burst[0].Data[4] = 2), 'the frame arrived as sent');
  Burst[0].Prepend(-4);
  Check((Burst[0].Length = 60) and (Burst[0].Data[0] = 2), 'the header is stripped');
  Burst[0].Free;
end;

var
  Frame: TFrame;
  Before: Integer;
begin
  Near := OpenCard(1).TakeQueue;
  CallOn(1, @OpenFarEnd);
  Before := FramesInThePool;
  Check(Before = 1024, 'the pool is whole');
  Near.NewFrame(Frame);
  Frame.Length := 60;
  FillChar(Frame.Data^, 60, 2);
  Frame.Prepend(4);
  FillChar(Frame.Data^, 4, 1);
  Check(Near.Send([Frame], 1) = 1, 'the frame is sent');
  CallOn(1, @ReceiveOnAnotherCore);
  while KeepPolling and (FramesInThePool < Before) do ;
  Check((Near.Counters.SentBytes = 64) and (Far.Counters.ReceivedBytes = 64), 'the counters agree');
  WriteLn('finished');
end.
