{ Gives every core a stack on the network device, or on loopback alone if there is none, and offers
  TCP and UDP to the rest of the system. }
unit Kernel.Net.PerCore.Init;

{%link-when unit kernel.net.transports kernel.net.udp.datagrams}
{$include kernel.inc}

interface

uses
  Kernel.Net.PerCore.Stack;

{ This core's, with its clock set: a thread may have run for long since the stack last saw it. }
function OwnStack: PNetStack;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Errno, Kernel.Mem.Pages, Kernel.Net.Addresses, Kernel.Net.Flows,
  Kernel.Net.Ip.Layer, Kernel.Net.Limits, Kernel.Net.Link.Devices, Kernel.Net.PerCore.DhcpClient,
  Kernel.Net.PerCore.Poller, Kernel.Net.Streams, Kernel.Net.Tcp, Kernel.Net.Transports, Kernel.Net.Udp,
  Kernel.Net.Udp.Datagrams, Kernel.Random, Kernel.Sched.Loop, Kernel.Smp.Messages;

var
  Invitations: array[0..MaxCores - 1] of TMessage;

function OwnStack: PNetStack;
begin
  Result := @NetPollers[CoreIndex]^.Stack;
  Result^.Ip.Now := MonotonicNow;
end;

function Connect(const Remote: TEndpoint; LocalPort: Word; out Stream: PStream): TResult;
begin
  Result := ConnectTcp(OwnStack^.Tcp, Remote, LocalPort, Stream);
end;

function CountLingering(Core: Integer): SizeInt;
begin
  Result := NetPollers[Core]^.Stack.Tcp.OutputQueue.LingeringCount;
end;

function Send(const Local, Remote: TEndpoint; Data: PByte; Count: SizeInt): TResult;
begin
  Result := SendUdp(OwnStack^.Ip, Local, Remote, Data, Count);
end;

procedure CreateStack(Core: Integer; Device: PNetDevice; const Secret: TNetSecret);
var
  Ip: PIpLayer;
begin
  NetPollers[Core] := AllocateTable(SizeOf(TNetPoller));
  if NetPollers[Core] = nil then
    FailForLackOfMemory;
  NetPollers[Core]^.Init;
  Ip := @NetPollers[Core]^.Stack.Ip;
  Ip^.Core := Core;
  Ip^.CoreTotal := CoreTotal;
  Ip^.Secret := Secret;
  Ip^.Limits := LimitsFor(PageTotal div CoreTotal);
  Ip^.Link.Settings := @InterfaceSettings;
  if Device <> nil then
  begin
    Ip^.Link.Mac := Device^.Mac;
    Ip^.Mtu := Device^.Mtu;
    Ip^.Offloads := Device^.Offloads;
  end;
  if not NetPollers[Core]^.Stack.Init(ListenersOn(Core), MailboxesOn(Core)) then
    FailForLackOfMemory;
end;

{ The cores without a queue are spread over those that have one. }
procedure AttachToQueue(Core: Integer; Device: PNetDevice);
var
  Queue: PNetQueue = nil;
  Sender: PNetPoller = nil;
  Index: Integer;
begin
  if Device <> nil then
  begin
    Sender := NetPollers[Device^.Queues[Core mod Device^.QueueCount]^.Core];
    for Index := 0 to Device^.QueueCount - 1 do
      if Device^.Queues[Index]^.Core = Core then
        Queue := Device^.Queues[Index];
  end;
  if not NetPollers[Core]^.Attach(Queue, Sender) then
    FailForLackOfMemory;
end;

procedure JoinLoop(Invitation: PMessage);
begin
  AddPoller(NetPollers[CoreIndex]);
end;

procedure SetUpNetwork;
var
  Secret: TNetSecret;
  Core: Integer;
begin
  FillRandom(Secret, SizeOf(Secret));
  for Core := 0 to CoreTotal - 1 do
    CreateStack(Core, NetDevice, Secret);
  for Core := 0 to CoreTotal - 1 do
    AttachToQueue(Core, NetDevice);
  for Core := 0 to CoreTotal - 1 do
  begin
    Invitations[Core].Handler := @JoinLoop;
    Post(Core, @Invitations[Core]);
  end;
  RegisterTransport(IpFamily, @Connect, @CountLingering);
  RegisterDatagramSender(@Send);
  if NetDevice <> nil then
    StartDhcpClient(@NetPollers[0]^.Stack);
end;

initialization
  SetUpNetwork;
end.
