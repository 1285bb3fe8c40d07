{ The kernel's mailboxes and sleep handshake on real threads. A lost wake-up makes it hang. }
program MessagesStress;

uses
  cthreads, Kernel.Arch.Apic, Kernel.Arch.Context, Kernel.Base.Cores, Kernel.Smp.Messages;

const
  Cores = 4;
  Burst = 100000;
  Hops = 20000;

type
  PLetter = ^TLetter;
  TLetter = record
    Message: TMessage;
    Sender, Number: Integer;
  end;

var
  Letters: array[0..Cores - 1, 1..Burst] of TLetter;
  Baton: TLetter;
  LastNumber: array[0..Cores - 1] of Integer;
  Handled: array[0..Cores - 1] of Integer;

{ All cores write to core 0 at once. }
procedure ReadLetter(Message: PMessage);
var
  Letter: PLetter absolute Message;
begin
  Assert((CoreIndex = 0) and (Letter^.Number = LastNumber[Letter^.Sender] + 1), 'once each, and in order');
  LastNumber[Letter^.Sender] := Letter^.Number;
  Inc(Handled[0]);
end;

{ One message goes round, so each core is falling asleep just as it arrives. }
procedure PassBaton(Message: PMessage);
begin
  Inc(Handled[CoreIndex]);
  Inc(Baton.Number);
  if Baton.Number < Cores * Hops then
    Post((CoreIndex + 1) mod Cores, Message);
end;

function RunCore(Argument: Pointer): PtrInt;
var
  Core, Number: Integer;
begin
  Core := PtrUInt(Argument);
  EnterCore(Core);
  for Number := 1 to Burst do
  begin
    Letters[Core, Number].Message.Handler := @ReadLetter;
    Letters[Core, Number].Sender := Core;
    Letters[Core, Number].Number := Number;
    Post(0, @Letters[Core, Number].Message);
    if Number mod 64 = 0 then
      HandleMessages;
  end;
  while Handled[Core] < Hops + Cores * Burst * Ord(Core = 0) do
    if not HandleMessages then
    begin
      AnnounceSleep;
      if not HasMessages then
        RTLEventWaitFor(Interrupts[Core]);
      AnnounceWaking;
    end;
  Result := 0;
end;

var
  Threads: array[0..Cores - 1] of TThreadID;
  Core: Integer;
begin
  AddFirstCore;
  EnterCore(0);
  SetUpMessages;
  while CoreTotal < Cores do
    AddCore(AllocMem(CoreRecordSize));
  for Core := 0 to Cores - 1 do
  begin
    CoreRecords[Core]^.ApicIdentity := Core;
    Interrupts[Core] := RTLEventCreate;
  end;
  Baton.Message.Handler := @PassBaton;
  Post(0, @Baton.Message);
  for Core := 0 to Cores - 1 do
    Threads[Core] := BeginThread(@RunCore, Pointer(PtrUInt(Core)));
  for Core := 0 to Cores - 1 do
    WaitForThreadTerminate(Threads[Core], 0);
  for Core := 0 to Cores - 1 do
    Assert(LastNumber[Core] = Burst, 'all have arrived');
  WriteLn('finished');
end.
