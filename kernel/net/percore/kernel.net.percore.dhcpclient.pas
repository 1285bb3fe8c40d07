{ Gives the interface its address: from the ip= option, or by running the DHCP client on the first core. }
unit Kernel.Net.PerCore.DhcpClient;

{$include kernel.inc}

interface

uses
  Kernel.Net.Link.Interfaces, Kernel.Net.PerCore.Stack;

var
  { Every core's stack reads these; only the first core changes them. }
  InterfaceSettings: TInterfaceAddresses;

{ On the first core, whose stack this is. }
procedure StartDhcpClient(FirstStack: PNetStack);

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Readiness, Kernel.Base.Time, Kernel.Boot.Launch, Kernel.Boot.Shutdown, Kernel.Console,
  Kernel.Mem.Pages, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets, Kernel.Net.Dhcp, Kernel.Net.Dhcp.Messages,
  Kernel.Net.Link.InterfaceState, Kernel.Net.Ports, Kernel.Net.Udp, Kernel.Net.Udp.Datagrams, Kernel.Net.Udp.Mailboxes,
  Kernel.Random, Kernel.Sched.Threads, Kernel.Sched.Timers;

const
  { After so long without an answer the user is told, and those who wait for the settings go on. }
  DhcpTimeout = 5 * Second;

var
  Stack: PNetStack;
  Client: TDhcpClient;
  Mailbox: PMailbox;
  Replies: TWatch;
  NextMessage, Complaint: TTimer;

procedure Apply(const Settings: TInterfaceAddresses);
begin
  if CompareByte(Settings, InterfaceSettings, SizeOf(Settings)) = 0 then
    Exit;
  if Settings.Address = AnyAddress then
    Log(['the DHCP lease of ', IpAddressText(InterfaceSettings.Address), ' has ended']);
  InterfaceSettings := Settings;
  PublishAddresses(Settings);
  if Settings.Address <> AnyAddress then
  begin
    CancelTimer(Complaint);
    Stack^.Ip.Link.Announce;
    DeclareReachable;
  end;
end;

procedure Complain(Context: Pointer);
begin
  Log(['no DHCP server has answered; still asking. Give an address with --ip, or ip= on the command line']);
  PublishAddresses(InterfaceSettings);
end;

procedure SendNextMessage(Context: Pointer);
var
  Message: TDhcpMessage;
  Destination: TIpAddress;
begin
  Stack^.Ip.Now := MonotonicNow;
  Client.NextMessage(Stack^.Ip.Now, Message, Destination);
  Apply(Client.Settings);
  SendUdp(Stack^.Ip, Mailbox^.Local, IpEndpoint(Destination, DhcpServerPort), @Message, SizeOf(Message));
  StartTimer(NextMessage, Client.Deadline);
end;

procedure ReadReply(Context: Pointer);
var
  Reply: PPacket;
  Sender: TEndpoint;
begin
  Reply := Mailbox^.Peek(Sender);
  if Sender.Port = DhcpServerPort then
    Client.Receive(Reply^.Data, Reply^.Length, Stack^.Ip.Now);
  Mailbox^.DropFirst;
  Apply(Client.Settings);
  StartTimer(NextMessage, Client.Deadline);
end;

procedure StartDhcp;
var
  Port: Word = DhcpClientPort;
begin
  DatagramPorts.Reserve(Port, CoreMask(0));
  Mailbox := OpenMailbox(AnyAddress, Port);
  if Mailbox = nil then
    FailForLackOfMemory;
  Mailbox^.Watchers.Add(Replies, @ReadReply, nil);
  ExpectAddresses;
  NextMessage.Handler := @SendNextMessage;
  Complaint.Handler := @Complain;
  Client.Start(Stack^.Ip.Link.Mac, DWord(RandomQWord), MonotonicNow);
  StartTimer(NextMessage, Client.Deadline);
  StartTimer(Complaint, Client.Deadline + DhcpTimeout);
end;

procedure StartDhcpClient(FirstStack: PNetStack);
var
  Text: string;
  Settings: TInterfaceAddresses;
begin
  Stack := FirstStack;
  Text := Option('ip');
  case ParseIpOption(Text, Settings) of
    UseDhcp: StartDhcp;
    UseStaticAddress: Apply(Settings);
    InvalidIpOption:
      begin
        Log(['ip=', Text, ' is not dhcp, off or ADDRESS::GATEWAY:MASK']);
        ExitMachine(1);
      end;
  end;
end;

end.
