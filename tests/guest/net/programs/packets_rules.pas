{ What Anoa.Packets promises and refuses. Card 0 is the network stack's; cards 1 and 2 are wired to each other. }
program packets_rules;

uses
  SysUtils, Anoa.Cores, Anoa.Packets, Anoa.Service, GuestChecks;

type
  TMistake = (MissingCard, CardOfTheStack, CardOpenedTwice, TooManyQueues, TinyFrames, MissingQueue, QueueTakenTwice,
    FrameTooLong, TooMuchPrepended, FreedTwice, SentTwice, BurstTooShort, FrameOfAnotherCore, QueueOfAnotherCore);

const
  Complaints: array[TMistake] of string = ('no card 3', 'card 0 is in use', 'card 1 is in use', 'has 1 queue(s), not 2',
    'not 100', 'no queue 1', 'already taken', 'length of 1523', 'prepend 113', 'already been sent or freed',
    'already been sent or freed', 'from an array of 1', 'frame of core 0 was used on core 1',
    'queue of core 0 was used on core 1');

var
  Card: TCard;
  Near, Far: TFrameQueue;
  Frame: TFrame;

procedure FreeFrame;
begin
  Frame.Free;
end;

procedure AskForRoom;
begin
  Near.Room;
end;

procedure Make(Mistake: TMistake);
begin
  case Mistake of
    MissingCard: OpenCard(3);
    CardOfTheStack: OpenCard(0);
    CardOpenedTwice: OpenCard(1);
    TooManyQueues: OpenCard(2, 2);
    TinyFrames: OpenCard(2, 1, 100);
    MissingQueue: Card.TakeQueue(1);
    QueueTakenTwice: Card.TakeQueue(0);
    FrameTooLong: Frame.Length := 1523;
    TooMuchPrepended: Frame.Prepend(113);
    BurstTooShort: Near.Send([Frame], 2);
    FrameOfAnotherCore: CallOn(1, @FreeFrame);
    QueueOfAnotherCore: CallOn(1, @AskForRoom);
    FreedTwice, SentTwice:
      begin
        Near.NewFrame(Frame);
        if Mistake = FreedTwice then
          Frame.Free
        else
          Near.Send([Frame], 1);
        Frame.Free;
      end;
  end;
end;

procedure MistakesAreNamed;
var
  Mistake: TMistake;
  Said: string;
  Spare: TFrame;
begin
  Near.NewFrame(Spare);
  for Mistake in TMistake do
  begin
    Frame := Spare;
    Said := 'nothing';
    try
      Make(Mistake);
    except
      on Error: EPacketError do
        Said := Error.Message;
    end;
    Check(Said.Contains(Complaints[Mistake]), Format('expected "%s", got "%s"', [Complaints[Mistake], Said]));
  end;
  Spare.Free;
  Check(Near.Counters.Dropped = 1, 'an empty frame is dropped');
end;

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

procedure AFrameCrossesAndItsBufferReturns;
var
  Before: Integer;
begin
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
end;

begin
  Check(CardCount = 3, 'three cards');
  Card := OpenCard(1);
  Near := Card.TakeQueue;
  MistakesAreNamed;
  AFrameCrossesAndItsBufferReturns;
  StartService(TMicroservice, 80);
  WriteLn('finished');
  WaitForShutdown;
end.
