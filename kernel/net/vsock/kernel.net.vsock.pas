{ vsock as a transport for streams: a stack on every core, and the device on core 0. Packets cross between
  cores as messages, which keep their order and are never dropped, as the protocol demands. }
unit Kernel.Net.Vsock;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses, Kernel.Net.Link.Devices;

const
  VsockDeviceCore = 0;

{ At set-up, on the device's core. The queue's packets have VsockHeadroom. }
procedure StartVsock(Queue: PNetQueue; Cid: TContextId);
{ In the loop of the device's core: the host has forgotten all connections, and may have changed our address. }
procedure ResetVsock(Cid: TContextId);

implementation

uses
  Kernel.Base.Cores, Kernel.Base.Errno, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Mem.Pages,
  Kernel.Net.Buffer.Packets, Kernel.Net.Ports, Kernel.Net.Streams, Kernel.Net.Transports, Kernel.Net.Vsock.Routes,
  Kernel.Net.Vsock.Stack, Kernel.Net.Vsock.Wire, Kernel.Sched.Loop, Kernel.Sched.RemoteCalls, Kernel.Smp.Messages;

const
  ReceiveBatch = 64;

type
  TArrival = procedure(Message: PMessage);

  TStackPoller = object(TPoller)
    Stack: TVsockStack;
    ResetsSeen: DWord;
    procedure FollowResets;
    function Poll(Now: TInstant): Boolean; virtual;
    function PrepareToSleep(var WakeAt: TInstant): Boolean; virtual;
  end;

  TDevicePoller = object(TPoller)
    Queue: PNetQueue;
    Cid: TContextId;
    Resets: DWord;
    Routes: TVsockRoutes;
    { What waits for room in the ring. }
    Backlog: TPacketList;
    function Poll(Now: TInstant): Boolean; virtual;
    function PrepareToSleep(var WakeAt: TInstant): Boolean; virtual;
    procedure Resume; virtual;
  end;

var
  Pollers: specialize TCoreLocal<TStackPoller>;
  Device: TDevicePoller;

{ A packet's message is its control block. }
function PacketOf(Message: PMessage): PPacket;
begin
  Result := Pointer(Message) - (PageSize - PacketCapacity);
end;

procedure HandOver(Packet: PPacket; Core: Integer; Handler: TArrival);
var
  Message: PMessage;
begin
  Message := Packet^.ControlBlock;
  Message^.Handler := Handler;
  if Core = CoreIndex then
    Handler(Message)
  else
    Post(Core, Message);
end;

procedure TStackPoller.FollowResets;
begin
  if ResetsSeen = Device.Resets then
    Exit;
  ResetsSeen := Device.Resets;
  Stack.Reset(Device.Cid);
end;

procedure ArriveAtStack(Message: PMessage);
begin
  Pollers.Here^.FollowResets;
  Pollers.Here^.Stack.Receive(PacketOf(Message));
end;

procedure ArriveAtDevice(Message: PMessage);
begin
  Device.Routes.NoteSent(HeaderOf(PacketOf(Message))^);
  Device.Backlog.Add(PacketOf(Message));
end;

function TStackPoller.Poll(Now: TInstant): Boolean;
var
  Packet: PPacket;
begin
  FollowResets;
  Result := Stack.Advance(Now);
  repeat
    Packet := Stack.TakeOutput;
    if Packet <> nil then
      HandOver(Packet, VsockDeviceCore, @ArriveAtDevice);
  until Packet = nil;
end;

function TStackPoller.PrepareToSleep(var WakeAt: TInstant): Boolean;
begin
  if Stack.NextDeadline < WakeAt then
    WakeAt := Stack.NextDeadline;
  Result := not Stack.HasWork and (ResetsSeen = Device.Resets);
end;

function TDevicePoller.Poll(Now: TInstant): Boolean;
var
  Arrived: TPacketList;
  Packet: PPacket;
  Waiting: SizeInt;
begin
  Waiting := Backlog.Count;
  if Waiting > 0 then
    Queue^.Transmit(Backlog);
  Arrived := Default(TPacketList);
  Queue^.Receive(Arrived, ReceiveBatch);
  Result := (Arrived.Count > 0) or (Backlog.Count < Waiting);
  while Arrived.Count > 0 do
  begin
    Packet := Arrived.Take;
    if CheckVsockPacket(Packet, Cid) then
      HandOver(Packet, Routes.Steer(HeaderOf(Packet)^), @ArriveAtStack)
    else
      FreePacket(Packet);
  end;
end;

function TDevicePoller.PrepareToSleep(var WakeAt: TInstant): Boolean;
begin
  if Backlog.Count > 0 then
    Queue^.Transmit(Backlog);
  Result := Queue^.PrepareToSleep(Backlog.Count > 0);
end;

procedure TDevicePoller.Resume;
begin
  Queue^.Resume;
end;

{ Only IP sockets choose their own port, so LocalPort is always 0. }
function Connect(const Remote: TEndpoint; LocalPort: Word; out Stream: PStream): TResult;
begin
  Result := Pollers.Here^.Stack.Connect(Remote, Stream);
end;

function CountLingering(Core: Integer): SizeInt;
begin
  Result := Pollers.OnCore(Core)^.Stack.LingeringCount;
end;

procedure VisitStreams(Visit: TStreamVisitor);
begin
  Pollers.Here^.Stack.VisitAll(Visit);
end;

function ChooseCore(Port: Word; FlowHash: DWord): Integer;
begin
  Result := StreamPorts.CoreFor(Port, FlowHash);
end;

function AddStackPoller: TResult;
begin
  AddPoller(Pollers.Here);
  Result := Success;
end;

procedure StartVsock(Queue: PNetQueue; Cid: TContextId);
var
  Core: Integer;
  Poller: ^TStackPoller;
  Enough: Boolean;
begin
  Device.Init;
  Device.Queue := Queue;
  Device.Cid := Cid;
  Enough := Device.Routes.Init(CoreTotal, @ChooseCore);
  Pollers.Reserve;
  for Core := 0 to CoreTotal - 1 do
  begin
    Poller := Pollers.OnCore(Core);
    Poller^.Init;
    if not Enough or not Poller^.Stack.Init(Cid, Core, CoreTotal, ListenersOn(Core)) then
      FailForLackOfMemory;
    CallOnCore(Core, @AddStackPoller, InLoop);
  end;
  { After the stack's, so that what the stack sends leaves in the same round. }
  AddPoller(@Device);
  RegisterTransport(VsockFamily, @Connect, @CountLingering, @VisitStreams);
  DeclareReachable;
end;

procedure ResetVsock(Cid: TContextId);
var
  Core: Integer;
begin
  Device.Backlog.Clear;
  Device.Routes.Clear;
  Device.Cid := Cid;
  Inc(Device.Resets);
  for Core := 0 to CoreTotal - 1 do
    WakeCore(Core);
end;

end.
