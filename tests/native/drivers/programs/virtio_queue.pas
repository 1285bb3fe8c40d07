{ The split queue against a model of a device: buffers come back whole and once, in any order, and neither
  side ever sleeps on work. }
program virtio_queue;

{$mode objfpc}{$H+}{$modeswitch advancedrecords}

uses
  cthreads, SysUtils, Drivers.Virtio.Queue, Kernel.Arch.Cpu;

type
  { The other end of the rings, written from Virtio 1.2, 2.7. }
  TDevice = record
    Available: ^TAvailableRing;
    Used: ^TUsedRing;
    Seen: Word;
    function HasWork: Boolean;
    function Pop: Word;
    { True if the driver wants an interrupt for it. }
    function Push(Head: Word; Written: DWord): Boolean;
    procedure WantKicks(Wanted: Boolean);
  end;

const
  QueueNumber = 7;

var
  Queue: TVirtQueue;
  Device: TDevice;
  Memory: Pointer;
  UsesEventIndex: Boolean;
  Doorbell, Interrupt, Stopping: LongInt;

function TDevice.HasWork: Boolean;
begin
  Result := Available^.Index <> Seen;
end;

function TDevice.Pop: Word;
begin
  Result := Available^.Heads[Seen mod Queue.Size];
  Seen := Word(Seen + 1);
end;

function TDevice.Push(Head: Word; Written: DWord): Boolean;
var
  Position: Word;
begin
  Position := Used^.Index;
  Used^.Elements[Position mod Queue.Size].Head := Head;
  Used^.Elements[Position mod Queue.Size].Written := Written;
  Used^.Index := Word(Position + 1);
  FullBarrier;
  if UsesEventIndex then
    Result := Available^.Heads[Queue.Size] = Position
  else
    Result := Available^.Flags = [];
end;

procedure TDevice.WantKicks(Wanted: Boolean);
begin
  if UsesEventIndex then
    PWord(@Used^.Elements[Queue.Size])^ := Word(Seen - Ord(not Wanted))
  else if Wanted then
    Used^.Flags := []
  else
    Used^.Flags := [Quiet];
  FullBarrier;
end;

procedure Reset(Size: Integer);
begin
  FreeMem(Memory);
  Memory := AllocMem(TVirtQueue.BytesFor(Size));
  Queue.Init(Memory, Size, UsesEventIndex);
  Queue.Doorbell.Address := @Doorbell;
  Queue.Doorbell.Width := Bits32;
  Queue.Doorbell.Value := QueueNumber;
  Device := Default(TDevice);
  Device.Available := Queue.AvailableRing;
  Device.Used := Queue.UsedRing;
  Doorbell := 0;
  Interrupt := 0;
  Stopping := 0;
end;

function Rang: Boolean;
begin
  Result := InterlockedExchange(Doorbell, 0) = QueueNumber;
end;

{ Each buffer's address is its request's number, and its size counts down to the last, which is writable. }
procedure SubmitChain(Number: PtrUInt; Length: Integer);
var
  Remaining: Integer;
begin
  for Remaining := Length downto 2 do
    Queue.Append(Number, Remaining, DeviceReads);
  Queue.Add(Number, 1, DeviceWrites, PChar(Memory) + Number);
end;

function CheckedChain(Head: Word): QWord;
var
  Descriptor: TDescriptor;
  Remaining: Integer;
begin
  Descriptor := Queue.Descriptors[Head];
  Result := Descriptor.Address;
  for Remaining := Descriptor.Size - 1 downto 1 do
  begin
    Assert(Descriptor.Flags = [HasNext]);
    Descriptor := Queue.Descriptors[Descriptor.Next];
    Assert((Descriptor.Address = Result) and (Descriptor.Size = DWord(Remaining)));
  end;
  Assert(Descriptor.Flags = [Writable]);
end;

procedure ChainsComeBackInAnyOrder(Size: Integer);
const
  { Enough for the 16-bit indices to wrap. }
  Requests = 70000;
var
  Held: array of Word = nil;
  Returned: array of Boolean = nil;
  Submitted, Finished, HeldCount, Choice: Integer;
  Written: DWord;
  Token: Pointer;
begin
  Reset(Size);
  SetLength(Held, Size);
  SetLength(Returned, Requests + 1);
  Submitted := 0;
  Finished := 0;
  HeldCount := 0;
  while Finished < Requests do
  begin
    while (Queue.Room > 0) and (Submitted < Requests) and (Random(4) > 0) do
    begin
      Inc(Submitted);
      SubmitChain(Submitted, 1 + Random(Queue.Room) mod 5);
    end;
    Assert(not Device.HasWork, 'a request was visible before the kick');
    Queue.Kick;
    while Device.HasWork do
    begin
      Held[HeldCount] := Device.Pop;
      Inc(HeldCount);
    end;
    while (HeldCount > 0) and (Random(4) > 0) do
    begin
      Choice := Random(HeldCount);
      Device.Push(Held[Choice], CheckedChain(Held[Choice]));
      Dec(HeldCount);
      Held[Choice] := Held[HeldCount];
    end;
    while Queue.HasFinished and (Random(4) > 0) do
    begin
      Token := Queue.Take(Written);
      Assert((Token = PChar(Memory) + Written) and not Returned[Written]);
      Returned[Written] := True;
      Inc(Finished);
    end;
  end;
  Assert((Queue.Room = Size) and (Queue.Take(Written) = nil));
end;

procedure SignalsComeOnlyWhenWanted;
begin
  Reset(8);
  Queue.Kick;
  Assert(not Rang, 'a kick for nothing');
  SubmitChain(1, 1);
  SubmitChain(2, 1);
  Queue.Kick;
  Assert(Rang);
  Assert(not Device.Push(Device.Pop, 0), 'an interrupt while polling');
  Device.WantKicks(False);
  SubmitChain(3, 1);
  Queue.Kick;
  Assert(not Rang, 'a kick for a device that is looking');
  Assert(not Queue.EnableInterrupt, 'asleep with work waiting');
  Queue.Take(DWord(Interrupt));
  Assert(Queue.EnableInterrupt and Device.Push(Device.Pop, 0));
  Queue.SuppressInterrupt;
  Assert(not Device.Push(Device.Pop, 0));
end;

procedure SleepUntilSet(var Signal: LongInt);
var
  Deadline: QWord;
  Spins: Integer = 0;
begin
  Deadline := GetTickCount64 + 30000;
  while (InterlockedExchange(Signal, 0) = 0) and (Stopping = 0) do
  begin
    Inc(Spins);
    if Spins mod 100 = 0 then
    begin
      Assert(GetTickCount64 < Deadline, 'a wake-up was lost');
      ThreadSwitch;
    end;
  end;
end;

function RunDevice(Unused: Pointer): PtrInt;
begin
  while Stopping = 0 do
  begin
    Device.WantKicks(False);
    while Device.HasWork do
      if Device.Push(Device.Pop, 0) then
        Interrupt := 1;
    Device.WantKicks(True);
    if not Device.HasWork then
      SleepUntilSet(Doorbell);
  end;
  Result := 0;
end;

procedure NoWakeUpIsLostBetweenThreads;
var
  Thread: TThreadId;
  Deadline: QWord;
  Written: DWord;
begin
  Reset(2);
  Thread := BeginThread(@RunDevice);
  Deadline := GetTickCount64 + 400;
  repeat
    SubmitChain(1, 1);
    Queue.Kick;
    while Queue.EnableInterrupt do
      SleepUntilSet(Interrupt);
    Queue.SuppressInterrupt;
    Assert(Queue.Take(Written) <> nil);
  until GetTickCount64 > Deadline;
  Stopping := 1;
  WaitForThreadTerminate(Thread, 0);
end;

begin
  RandSeed := 1;
  for UsesEventIndex in Boolean do
  begin
    ChainsComeBackInAnyOrder(1);
    ChainsComeBackInAnyOrder(8);
    ChainsComeBackInAnyOrder(1024);
    SignalsComeOnlyWhenWanted;
    NoWakeUpIsLostBetweenThreads;
  end;
  WriteLn('finished');
end.
