{ Two vsock stacks on a link with random delays, with users of random pace and allocations that fail:
  every byte arrives in order, both ends close cleanly, and nothing leaks. }
program vsock_transfer;

{$mode objfpc}{$H+}{$modeswitch advancedrecords}

uses
  Math, Kernel.Base.Errno, Kernel.Base.Time, Kernel.Mem.Pages, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets,
  Kernel.Net.Streams, vsock_rig, Kernel.Net.Vsock.Wire;

const
  Period = 251;
  LongestStep = 20000;

type
  TUser = record
    Stream: PStream;
    ToSend, Sent, Received: Integer;
    Done: Boolean;
    procedure Step(Expected: Integer);
  end;

var
  Pattern: array[0..LongestStep + Period] of Byte;

procedure TUser.Step(Expected: Integer);
var
  Buffer: array[0..LongestStep] of Byte;
  Count: Integer;
begin
  if (Stream = nil) or Done then
    Exit;
  Assert(Stream^.Failure = Success);
  if Sent < ToSend then
    Inc(Sent, Stream^.Send(@Pattern[Sent mod Period], Min(ToSend - Sent, Random(LongestStep))))
  else
    Stream^.Finish;
  Count := Stream^.Read(@Buffer, Random(LongestStep) shr Random(8));
  Assert(CompareByte((@Buffer)^, Pattern[Received mod Period], Count) = 0, 'the wrong bytes');
  Inc(Received, Count);
  Done := ([PeerFinished, FinishRequested] <= Stream^.Flags) and (Stream^.Available = 0);
  if Done then
  begin
    Assert(Received = Expected, 'the end came early');
    Stream^.Close;
  end;
end;

procedure Carry(var Source, Target: TSide);
var
  Packet: PPacket;
begin
  Source.Stack.Advance(Now);
  while Random(8) > 0 do
  begin
    Packet := Source.Stack.TakeOutput;
    if Packet <> nil then
      Target.Deliver(Packet);
  end;
end;

procedure Transfer(var Host, Guest: TSide);
var
  Client, Server: TUser;
  Deadline: TInstant;
begin
  Client := Default(TUser);
  Server := Default(TUser);
  Client.ToSend := Random(1000000) shr Random(21);
  Server.ToSend := Random(1000000) shr Random(21);
  Client.Stream := Host.Connect(GuestCid, ServicePort);
  Deadline := Now + 20 * Second;
  repeat
    Inc(Now, Millisecond);
    Assert(Now < Deadline, 'stalled');
    if Server.Stream = nil then
      Server.Stream := Guest.Listener.Accept;
    Client.Step(Server.ToSend);
    Server.Step(Client.ToSend);
    Carry(Host, Guest);
    Carry(Guest, Host);
  until Client.Done and Server.Done and (Host.Stack.LingeringCount + Guest.Stack.LingeringCount = 0)
    and not Host.Stack.HasWork and not Guest.Stack.HasWork;
  ExpectNoLeak;
end;

var
  Host, Guest: TSide;
  Index: Integer;
begin
  for Index := 0 to High(Pattern) do
    Pattern[Index] := Index mod Period;
  Host.Init(HostCid);
  Guest.Init(GuestCid);
  for Index := 1 to 600 do
  begin
    RandSeed := Index;
    PageFailureOdds := 4 * (Index mod 3);
    Transfer(Host, Guest);
  end;
  WriteLn('finished');
end.
