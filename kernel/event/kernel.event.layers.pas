{ A layered stream has an event source for its transport, where other streams have TCP or vsock. That source moves the
  bytes between this stream's queues and a stream below. The queues lie in kernel memory, so a connection over such
  a stream is like any other, in any sandbox. }
unit Kernel.Event.Layers;

{$include kernel.inc}

interface

uses
  Kernel.Event.Reactor, Kernel.Net.Streams;

type
  PLayeredStream = ^TLayeredStream;
  TLayeredStream = object(TStream)
  private
    FTransport: PEventSource;
  public
    { What the layer has to tell the stream's user: nil, or a kernel object that is freed with the stream. }
    Description: Pointer;
    { The transport has bytes that wait for the user to read. }
    InputIsHeld: Boolean;
    { The transport is gone, and must not touch the stream again. Its user sees a reset. }
    procedure Disconnect;
  end;

{ A connected stream with the endpoints of Below. The transport is signalled when the stream's user has given it
  work. Nil if there is no memory; the description is then freed. }
function NewLayeredStream(const Below: TStream; Transport: PEventSource; Description: Pointer): PLayeredStream;

implementation

uses
  Kernel.Base.Cores, Kernel.Base.Errno, Kernel.Base.Time, Kernel.Mem.Objects, Kernel.Sched.Loop;

type
  PLayerPoller = ^TLayerPoller;
  TLayerPoller = object(TPoller)
    Queue: TOutputQueue;
    function Poll(Now: TInstant): Boolean; virtual;
  end;

var
  Pollers: array[0..MaxCores - 1] of PLayerPoller;

function TLayerPoller.Poll(Now: TInstant): Boolean;
var
  Stream: PLayeredStream;
begin
  Result := Queue.First <> nil;
  while Queue.First <> nil do
  begin
    Stream := PLayeredStream(Queue.Take);
    if Stream^.FTransport <> nil then
    begin
      if (Stream^.Pending > 0) or Stream^.InputIsHeld or (Stream^.Flags * [FinishRequested, AbortRequested] <> []) then
        Stream^.FTransport^.Signal;
    end
    else if StreamReleased in Stream^.Flags then
    begin
      Stream^.Incoming.Clear;
      Stream^.Settle;
      FreeObject(Stream^.Description);
      FreeObject(Stream);
    end;
  end;
end;

{ Nil if there is no memory. }
function LocalPoller: PLayerPoller;
begin
  Result := Pollers[CoreIndex];
  if Result <> nil then
    Exit;
  Result := AllocateObject(SizeOf(TLayerPoller));
  if Result = nil then
    Exit;
  Result^.Init;
  AddPoller(Result);
  Pollers[CoreIndex] := Result;
end;

function NewLayeredStream(const Below: TStream; Transport: PEventSource; Description: Pointer): PLayeredStream;
begin
  Result := nil;
  if LocalPoller <> nil then
    Result := AllocateObject(SizeOf(TLayeredStream));
  if Result = nil then
  begin
    FreeObject(Description);
    Exit;
  end;
  Result^.Description := Description;
  Result^.OutputQueue := @LocalPoller^.Queue;
  Result^.Local := Below.Local;
  Result^.Remote := Below.Remote;
  Result^.Flags := [StreamConnected] + Below.Flags * [StreamAccepted];
  Result^.FTransport := Transport;
end;

procedure TLayeredStream.Disconnect;
begin
  FTransport := nil;
  Fail(-ECONNRESET);
  Schedule;
end;

end.
