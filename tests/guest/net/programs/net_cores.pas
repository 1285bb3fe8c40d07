{ Loopback between cores with no device: connections reach the cores that listen, and outlive the listeners. }
program Net_Cores;

{$include anoa.inc}

uses
  SysUtils, Anoa.Cores, GuestChecks, Kernel.Base.Errno, Kernel.Base.Readiness, Kernel.Net.Addresses,
  Kernel.Net.Listeners, Kernel.Net.PerCore.Poller, Kernel.Net.Ports, Kernel.Net.Streams, Kernel.Net.Transports;

const
  ClientCount = 64;
  ServingCores = [1, 3];
  ServingMask = %1010;

var
  Port: Word;
  Listeners: array[0..3] of PListener;
  Arrivals: array[0..3] of TWatch;
  Echoes: array[0..ClientCount - 1] of TWatch;
  EchoCount: LongInt;
  Accepted: array[0..3] of Integer;
  Clients: array[1..ClientCount] of PStream;

procedure Echo(Context: Pointer);
var
  Stream: PStream absolute Context;
  Buffer: array[0..99] of Byte;
begin
  Stream^.Send(@Buffer, Stream^.Read(@Buffer, SizeOf(Buffer)));
  if PeerFinished in Stream^.Flags then
    Stream^.Close;
end;

procedure Accept(Context: Pointer);
var
  Stream: PStream;
begin
  Stream := Listeners[CurrentCore]^.Accept;
  Stream^.Watchers.Add(Echoes[InterlockedIncrement(EchoCount) mod ClientCount], @Echo, Stream);
  Inc(Accepted[CurrentCore]);
end;

procedure Listen;
begin
  Accepted[CurrentCore] := 0;
  Listeners[CurrentCore] := OpenListener(AnyAddress, Port, ClientCount);
  Listeners[CurrentCore]^.Watchers.Add(Arrivals[CurrentCore], @Accept, nil);
end;

procedure StopListening;
begin
  CloseListener(Listeners[CurrentCore]);
end;

function Connect: PStream;
begin
  Check(ConnectStream(IpEndpoint(LoopbackAddress, Port), 0, Result) = Success, 'connecting starts');
end;

procedure Exchange(Round: Byte);
var
  Client: PStream;
  Answer: Byte;
begin
  for Client in Clients do
    Client^.Send(@Round, 1);
  for Client in Clients do
  begin
    while Client^.Read(@Answer, 1) = 0 do
    begin
      Check(Client^.Failure = Success, 'the connection holds');
      Sleep(1);
    end;
    CheckEqual(Answer, Round, 'the echo');
  end;
end;

procedure ConnectionsOutliveTheirListeners;
var
  Core, Index: Integer;
  Late: PStream;
begin
  Port := 0;
  Check(StreamPorts.Reserve(Port, ServingMask) = Success, 'a free port is found');
  Check(StreamPorts.Reserve(Port, CoreMask(0)) = -EADDRINUSE, 'it cannot be had twice');
  for Core in ServingCores do
    CallOn(Core, @Listen);
  for Index := 1 to ClientCount do
    Clients[Index] := Connect;
  Exchange(1);
  Check((Accepted[1] > 0) and (Accepted[3] > 0) and (Accepted[1] + Accepted[3] = ClientCount), 'both cores accept');
  for Core in ServingCores do
    CallOn(Core, @StopListening);
  Exchange(2);
  Late := Connect;
  while Late^.Failure = Success do
    Sleep(1);
  Check(Late^.Failure = -ECONNREFUSED, 'a new connection is refused');
  Late^.Close;
  for Index := 1 to ClientCount do
    Clients[Index]^.Close;
  for Core := 0 to CoreCount - 1 do
    while NetPollers[Core]^.Stack.Tcp.ConnectionCount > 0 do
      Sleep(1);
end;

procedure FromAnotherCore;
begin
  CallOn(2, @ConnectionsOutliveTheirListeners);
end;

begin
  RunWithoutLeaks([@ConnectionsOutliveTheirListeners, @FromAnotherCore]);
end.
