{ For the vsock tests: a stack with a listener, on a simulated clock. }
unit vsock_rig;

{$mode objfpc}{$H+}{$modeswitch advancedrecords}

interface

uses
  Kernel.Base.Time, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets, Kernel.Net.Listeners, Kernel.Net.Streams,
  Kernel.Net.Vsock.Stack, Kernel.Net.Vsock.Wire;

const
  HostCid = 2;
  GuestCid = 3;
  ServicePort = 80;

type
  TSide = record
    Cid: DWord;
    Stack: TVsockStack;
    Listeners: TListenerTable;
    Listener: TListener;
    procedure Init(OwnCid: DWord);
    procedure Deliver(Packet: PPacket);
    function Connect(RemoteCid, Port: DWord): PStream;
  end;

var
  Now: TInstant;

procedure ExpectNoLeak;

implementation

uses
  Kernel.Base.Errno, Kernel.Mem.Objects, Kernel.Mem.Pages;

procedure TSide.Init(OwnCid: DWord);
begin
  Self := Default(TSide);
  Cid := OwnCid;
  Listener.Port := ServicePort;
  Listener.Backlog := 16;
  Listeners.Add(@Listener);
  Assert(Stack.Init(Cid, 0, 1, @Listeners));
end;

procedure TSide.Deliver(Packet: PPacket);
begin
  if CheckVsockPacket(Packet, Cid) then
    Stack.Receive(Packet)
  else
    FreePacket(Packet);
end;

function TSide.Connect(RemoteCid, Port: DWord): PStream;
begin
  Assert(Stack.Connect(VsockEndpoint(RemoteCid, Port), Result) = Success);
end;

procedure ExpectNoLeak;
begin
  Assert(PagesInUse = 0, 'pages leaked');
  Assert(ObjectsInUse = 0, 'objects leaked');
end;

end.
