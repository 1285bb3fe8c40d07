{ Anoa.Packets names each mistake. Card 0 is the network stack's; cards 1 and 2 are wired to each other. }
program packets_mistakes;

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
  Near: TFrameQueue;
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

procedure ARefusedBurstLosesNoFrame;
var
  Good, Other, Freed, Wild, Bad: TFrame;
  Raised: Integer = 0;
begin
  Near.NewFrame(Good);
  Near.NewFrame(Other);
  Near.NewFrame(Freed);
  Freed.Free;
  Wild := Default(TFrame);
  for Bad in specialize TArray<TFrame>.Create(Freed, Wild, Good, Other) do
    try
      Near.Send([Good, Bad, Other], 3);
    except
      on EPacketError do
        Inc(Raised);
      on EAccessViolation do
        Inc(Raised);
    end;
  CheckEqual(Raised, 4, 'a freed, wild or repeated frame raises');
  Good.Free;
  Other.Free;
end;

procedure BadArraysRaise;
type
  TBurst = array[0..7] of TFrame;
var
  Far: TFrameQueue;
  Burst: TBurst;
  Bad: Pointer;
  Raised: Integer = 0;
begin
  Far := OpenCard(2).TakeQueue;
  Near.NewFrame(Frame);
  Frame.Length := 60;
  Near.Send([Frame], 1);
  for Bad in specialize TArray<Pointer>.Create(nil, Pointer(QWord(1) shl 60), @FreeFrame) do
    try
      while Far.Receive(TBurst(Bad^)) = 0 do
        Yield;
    except
      on EAccessViolation do
        Inc(Raised);
    end;
  CheckEqual(Raised, 3, 'a nil, wild or read-only array raises');
  while Far.Receive(Burst) = 0 do
    Yield;
  CheckEqual(Burst[0].Length, 60, 'and the frame is not lost');
  Burst[0].Free;
end;

begin
  Check(CardCount = 3, 'three cards');
  Card := OpenCard(1);
  Near := Card.TakeQueue;
  MistakesAreNamed;
  ARefusedBurstLosesNoFrame;
  BadArraysRaise;
  StartService(TMicroservice, 80);
  WriteLn('finished');
  WaitForShutdown;
end.
