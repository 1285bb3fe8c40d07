{ vsock packet by packet: send this, expect that. }
program vsock_protocol;

{$mode objfpc}{$H+}

uses
  Kernel.Base.Errno, Kernel.Base.Time, Kernel.Mem.Objects, Kernel.Mem.Pages, Kernel.Net.Addresses,
  Kernel.Net.Buffer.Packets, Kernel.Net.EphemeralPorts, Kernel.Net.Streams, Kernel.Net.Vsock.Connections,
  Kernel.Net.Vsock.Routes, vsock_rig, Kernel.Net.Vsock.Stack, Kernel.Net.Vsock.Wire;

const
  BothWays = [NoMoreReceiving, NoMoreSending];

var
  Guest: TSide;
  { The template of the host's packets, and the last of the guest's. }
  Host, Last: TVsockHeader;
  Bytes: array[0..4095] of Byte;

function HostPacket(Operation: TVsockOperation; Size: Integer = 0; Flags: TShutdownFlags = []): PPacket;
begin
  Result := NewPacket(VsockHeadroom);
  Result^.Length := SizeOf(TVsockHeader) + Size;
  HeaderOf(Result)^ := Host;
  HeaderOf(Result)^.OperationCode := Ord(Operation);
  HeaderOf(Result)^.PayloadSize := Size;
  HeaderOf(Result)^.Flags := Flags;
end;

procedure Send(Operation: TVsockOperation; Size: Integer = 0; Flags: TShutdownFlags = []);
begin
  Guest.Deliver(HostPacket(Operation, Size, Flags));
end;

procedure Expect(const Operations: array of TVsockOperation; After: TDuration = 0);
var
  Operation: TVsockOperation;
  Packet: PPacket;
begin
  Inc(Now, After);
  Guest.Stack.Advance(Now);
  for Operation in Operations do
  begin
    Packet := Guest.Stack.TakeOutput;
    Assert(Packet <> nil, 'a packet is missing');
    Last := HeaderOf(Packet)^;
    Assert(CheckVsockPacket(Packet, HostCid) and (Last.Operation = Operation), 'the wrong packet');
    FreePacket(Packet);
  end;
  Assert(Guest.Stack.TakeOutput = nil, 'a packet too many');
end;

procedure NextCase;
begin
  ExpectNoLeak;
  Assert((Guest.Stack.LingeringCount = 0) and (Guest.Stack.NextDeadline = Never));
  Host := Default(TVsockHeader);
  Host.SourceCid := HostCid;
  Host.TargetCid := GuestCid;
  Host.SourcePort := $40000000;
  Host.TargetPort := ServicePort;
  Host.SocketType := StreamSocket;
  Host.Window := 100;
end;

function Accepted: PStream;
begin
  NextCase;
  Send(VsockRequest);
  Expect([VsockResponse]);
  Result := Guest.Listener.Accept;
end;

procedure ExpectEnd(Stream: PStream; Failure: TResult);
begin
  Assert(Stream^.Failure = Failure, 'the wrong failure');
  Stream^.Close;
  Expect([]);
end;

procedure RefusesRequests;
begin
  NextCase;
  Send(VsockData, 1);
  Send(VsockReset);
  Expect([VsockReset]);
  Assert((Last.TargetPort = Host.SourcePort) and (Last.SourcePort = ServicePort) and (Last.PayloadSize = 0));
  Guest.Listener.Refusing := True;
  Send(VsockRequest);
  Guest.Listener.Refusing := False;
  ObjectFailureOdds := 1;
  Send(VsockRequest);
  ObjectFailureOdds := 0;
  Host.SocketType := 2;
  Send(VsockRequest);
  Host.SocketType := StreamSocket;
  Host.TargetPort := ServicePort + $10000;
  Send(VsockRequest);
  Expect([VsockReset, VsockReset, VsockReset, VsockReset]);
end;

procedure SendsWithinCreditAndAsksForMore;
var
  Stream: PStream;
begin
  Stream := Accepted;
  Stream^.Send(@Bytes, 250);
  Stream^.Close;
  Expect([VsockData]);
  Assert(Last.PayloadSize = 100);
  Expect([VsockCreditRequest], Second);
  Host.Consumed := 100;
  Host.Window := 150;
  Send(VsockCreditUpdate);
  Expect([VsockData, VsockShutdown]);
  Expect([VsockShutdown, VsockCreditRequest], Second);
  Assert(Guest.Stack.LingeringCount = 1);
  Send(VsockReset);
  Expect([]);
end;

procedure GivesCreditOnlyForWhatWasRead;
var
  Stream: PStream;
begin
  Stream := Accepted;
  while Stream^.Available < ReceiveWindow do
    Send(VsockData, 2048);
  Send(VsockCreditRequest);
  Expect([]);
  Stream^.Consume(10);
  Expect([VsockCreditUpdate]);
  Assert((Last.Consumed = 10) and (Last.Window = ReceiveWindow));
  Send(VsockData, 11);
  Expect([VsockReset]);
  ExpectEnd(Stream, -ECONNRESET);
end;

procedure AnswersAfterThePeerHasShutDown;
var
  Stream: PStream;
begin
  Stream := Accepted;
  Send(VsockShutdown, 0, BothWays);
  Assert(PeerFinished in Stream^.Flags);
  Stream^.Send(@Bytes, 5);
  Stream^.Finish;
  Expect([VsockData, VsockReset]);
  ExpectEnd(Stream, Success);
end;

procedure WaitsForASlowReaderButNotForEver;
var
  Stream: PStream;
begin
  Stream := Accepted;
  Stream^.Send(@Bytes, 101);
  Expect([VsockData]);
  Expect([VsockCreditRequest], 100 * LingerTimeout);
  Stream^.Close;
  Expect([]);
  Expect([VsockCreditRequest], LingerTimeout - Second);
  Expect([VsockReset], Second);

  Stream := Accepted;
  Stream^.Send(@Bytes, 101);
  Send(VsockShutdown, 0, BothWays);
  Expect([VsockData]);
  Expect([VsockReset], DeafPeerTimeout);
  ExpectEnd(Stream, -ETIMEDOUT);
end;

procedure ResettingDropsWhatIsPending;
var
  Stream: PStream;
begin
  Stream := Accepted;
  Stream^.Send(@Bytes, 101);
  Stream^.Reset;
  Expect([VsockReset]);
  ExpectEnd(Stream, -ECONNRESET);

  Stream := Accepted;
  Stream^.Send(@Bytes, 101);
  Stream^.Abort;
  Send(VsockReset);
  Expect([]);
end;

procedure ConnectingFails;
var
  Stream: PStream;
begin
  NextCase;
  Stream := Guest.Connect(HostCid, Host.SourcePort);
  Expect([VsockRequest]);
  Host.TargetPort := Last.SourcePort;
  Send(VsockReset);
  ExpectEnd(Stream, -ECONNREFUSED);
  Stream := Guest.Connect(HostCid, Host.SourcePort);
  Expect([VsockRequest]);
  Expect([VsockReset], ConnectTimeout);
  ExpectEnd(Stream, -ETIMEDOUT);
end;

procedure AHoarderGoesBeforeTheLastPages;
var
  Stream: PStream;
begin
  Stream := Accepted;
  PageLimit := 16;
  while Stream^.Failure = Success do
    Send(VsockData, MaxVsockPayload);
  Expect([VsockReset]);
  ExpectEnd(Stream, -ENOBUFS);
  PageLimit := 16384;
end;

procedure TheDeviceKeepsItsLastBuffer;
var
  Stream: PStream;
  Ballast: TPacketList;
begin
  Stream := Accepted;
  Ballast := Default(TPacketList);
  PageLimit := 256;
  while MayMakeFrame do
    Ballast.Add(NewPacket(0));
  Send(VsockData, 1);
  PageLimit := 16384;
  Ballast.Clear;
  Expect([VsockReset]);
  ExpectEnd(Stream, -ENOBUFS);
end;

procedure SendingLeavesTheLastPages;
var
  Stream: PStream;
  Ballast: TPacketList;
begin
  Stream := Accepted;
  Stream^.Send(@Bytes, 1);
  Ballast := Default(TPacketList);
  PageLimit := 256;
  while MayMakeFrame do
    Ballast.Add(NewPacket(0));
  Expect([]);
  PageLimit := 16384;
  Ballast.Clear;
  Expect([VsockData, VsockCreditRequest], Second);
  Stream^.Abort;
  Expect([VsockReset]);
end;

procedure SurvivesDamagedPackets;
var
  Round: Integer;
  Packet: PPacket;
begin
  NextCase;
  for Round := 1 to 100000 do
  begin
    Host.SourcePort := Random(4);
    Packet := HostPacket(TVsockOperation(Random(8)), Random(50), TShutdownFlags(Random(4)));
    Packet^.Data[Random(SizeOf(TVsockHeader))] := Random(256);
    if Random(10) = 0 then
      Packet^.Length := Random(100);
    Guest.Deliver(Packet);
    if (Guest.Listener.Waiting > 0) and (Random(20) = 0) then
      Guest.Listener.Accept^.Close;
    Inc(Now, Millisecond);
    Guest.Stack.Advance(Now);
    while Guest.Stack.HasWork do
      FreePacket(Guest.Stack.TakeOutput);
  end;
  while Guest.Listener.Waiting > 0 do
    Guest.Listener.Accept^.Abort;
  Inc(Now, LingerTimeout);
  Guest.Stack.Advance(Now);
  while Guest.Stack.HasWork do
    FreePacket(Guest.Stack.TakeOutput);
end;

var
  ChosenCore: Integer;

function Choose(Port: Word; FlowHash: DWord): Integer;
begin
  Result := ChosenCore;
end;

procedure RoutesOutliveTheListenersUntilAReset;
var
  Routes: TVsockRoutes;
begin
  NextCase;
  Routes := Default(TVsockRoutes);
  Assert(Routes.Init(3, @Choose));
  ChosenCore := 2;
  Host.OperationCode := Ord(VsockRequest);
  Assert(Routes.Steer(Host) = 2);
  ChosenCore := -1;
  Host.OperationCode := Ord(VsockReset);
  Assert(Routes.Steer(Host) = 2);
  Assert(Routes.Steer(Host) = 0);
  Host.OperationCode := Ord(VsockRequest);
  Routes.Steer(Host);
  Send(VsockData);
  Expect([VsockReset]);
  Routes.NoteSent(Last);
  Host.TargetPort := 3 * FirstEphemeralPort[VsockFamily] + 1;
  Assert(Routes.Steer(Host) = 1);
end;

procedure ATransportResetEndsConnectionsAndRoutesButNoListener;
const
  NewCid = 9;
var
  Routes: TVsockRoutes;
  Streams: array[1..10] of PStream;
  Index: Integer;
begin
  NextCase;
  Routes := Default(TVsockRoutes);
  Assert(Routes.Init(3, @Choose));
  Host.OperationCode := Ord(VsockRequest);
  for Index := 1 to High(Streams) do
  begin
    Inc(Host.SourcePort);
    Routes.Steer(Host);
    Send(VsockRequest);
    Expect([VsockResponse]);
    Streams[Index] := Guest.Listener.Accept;
    Streams[Index]^.Send(@Bytes, 250);
    Expect([VsockData]);
  end;
  Routes.Clear;
  Guest.Cid := NewCid;
  Guest.Stack.Reset(NewCid);
  for Index := 1 to High(Streams) do
    ExpectEnd(Streams[Index], -ECONNRESET);
  Host.TargetCid := NewCid;
  Send(VsockRequest);
  Expect([VsockResponse]);
  Assert(Last.SourceCid = NewCid);
  Streams[1] := Guest.Listener.Accept;
  Send(VsockReset);
  ExpectEnd(Streams[1], -ECONNRESET);
end;

begin
  RandSeed := 1;
  Guest.Init(GuestCid);
  RefusesRequests;
  SendsWithinCreditAndAsksForMore;
  GivesCreditOnlyForWhatWasRead;
  AnswersAfterThePeerHasShutDown;
  WaitsForASlowReaderButNotForEver;
  ResettingDropsWhatIsPending;
  ConnectingFails;
  AHoarderGoesBeforeTheLastPages;
  TheDeviceKeepsItsLastBuffer;
  SendingLeavesTheLastPages;
  SurvivesDamagedPackets;
  RoutesOutliveTheListenersUntilAReset;
  ATransportResetEndsConnectionsAndRoutesButNoListener;
  NextCase;
  WriteLn('finished');
end.
