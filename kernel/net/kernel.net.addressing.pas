{ Gives the interface its address: from the ip= option, or by running the DHCP client on the first core. }
unit Kernel.Net.Addressing;

{$include kernel.inc}

interface

uses
  Kernel.Net.Settings, Kernel.Net.Stack;

var
  { Every core's stack reads these; only the first core changes them. }
  InterfaceSettings: TNetSettings;

{ On the first core, whose stack this is. }
procedure StartAddressing(FirstStack: PNetStack);

implementation

uses
  Kernel.Arch.Clock, Kernel.Console, Kernel.Launch, Kernel.Mem.Pages, Kernel.Net.Addresses,
  Kernel.Net.Configuration, Kernel.Net.Datagrams, Kernel.Net.Dhcp, Kernel.Net.Dhcp.Messages, Kernel.Net.Mailboxes,
  Kernel.Net.Packets, Kernel.Net.Ports, Kernel.Net.Udp, Kernel.Random, Kernel.Sched.Threads, Kernel.Sched.Timers,
  Kernel.Shutdown, Kernel.Time;

const
  { After so long without an answer the user is told, and those who wait for the settings go on. }
  DhcpPatience = 5 * Second;

var
  Stack: PNetStack;
  Client: TDhcpClient;
  Mailbox: PMailbox;
  NextMessage, Complaint: TTimer;

procedure Apply(const Settings: TNetSettings);
begin
  if CompareByte(Settings, InterfaceSettings, SizeOf(Settings)) = 0 then
    Exit;
  if Settings.Address = AnyAddress then
    Log(['the DHCP lease of ', IpAddressText(InterfaceSettings.Address), ' has ended']);
  InterfaceSettings := Settings;
  PublishNetSettings(Settings);
  if Settings.Address <> AnyAddress then
  begin
    CancelTimer(Complaint);
    Stack^.Host.Link.Announce;
    DeclareReachable;
  end;
end;

procedure Complain(Context: Pointer);
begin
  Log(['no DHCP server has answered; still asking. Give an address with --ip, or ip= on the command line']);
  PublishNetSettings(InterfaceSettings);
end;

procedure SendNextMessage(Context: Pointer);
var
  Message: TDhcpMessage;
  Destination: TIpAddress;
begin
  Stack^.Host.Now := MonotonicNow;
  Client.NextMessage(Stack^.Host.Now, Message, Destination);
  Apply(Client.Settings);
  SendUdp(Stack^.Host, Mailbox^.Local, IpEndpoint(Destination, DhcpServerPort), @Message, SizeOf(Message));
  StartTimer(NextMessage, Client.Deadline);
end;

procedure ReadReply(Context: Pointer);
var
  Reply: PPacket;
  Sender: TEndpoint;
begin
  Reply := Mailbox^.Peek(Sender);
  if Sender.Port = DhcpServerPort then
    Client.Receive(Reply^.Data, Reply^.Length, Stack^.Host.Now);
  Mailbox^.DropFirst;
  Apply(Client.Settings);
  StartTimer(NextMessage, Client.Deadline);
end;

procedure StartDhcp;
var
  Port: Word = DhcpClientPort;
begin
  DatagramPorts.Reserve(Port, CoreMask(0));
  Mailbox := OpenMailbox(AnyAddress, Port, @ReadReply, nil);
  if Mailbox = nil then
    FailForLackOfMemory;
  ExpectNetSettings;
  NextMessage.Handler := @SendNextMessage;
  Complaint.Handler := @Complain;
  Client.Start(Stack^.Host.Link.Mac, DWord(RandomQWord), MonotonicNow);
  StartTimer(NextMessage, Client.Deadline);
  StartTimer(Complaint, Client.Deadline + DhcpPatience);
end;

procedure StartAddressing(FirstStack: PNetStack);
var
  Text: string;
  Settings: TNetSettings;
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
