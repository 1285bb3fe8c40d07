{ One core's whole network stack. It touches no hardware and reads no clock: its driver gives it the time and
  the received frames, and empties the lists in Host. Natively, a test is that driver. }
unit Kernel.Net.Stack;

{$include kernel.inc}

interface

uses
  Kernel.Net.Fragments, Kernel.Net.Host, Kernel.Net.Icmp, Kernel.Net.Ipv4, Kernel.Net.Listeners,
  Kernel.Net.Mailboxes, Kernel.Net.Packets, Kernel.Net.Tcp.Connections, Kernel.Time;

type
  PNetStack = ^TNetStack;
  TNetStack = record
  private
    FIcmp: TIcmp;
    FMailboxes: PMailboxTable;
    FFragmentDeadline: TInstant;
    FReassembler: TReassembler;
    function IsForUs(const Packet: TIpPacket): Boolean; inline;
    procedure ReceiveArp(Frame: PPacket);
    procedure ReceiveFragment(const Packet: TIpPacket);
    procedure ReceiveIcmp(const Packet: TIpPacket);
    procedure Report(const Error: TDeliveryError);
    procedure ReportUndeliverable;
  public
    Host: TIpHost;
    Tcp: TTcp;
    { The record starts as all zeroes, but for the public settings in Host and its link. False if there is
      no memory for the tables. }
    function Init(Listeners: PListenerTable; Mailboxes: PMailboxTable): Boolean;
    { Takes the frame over. Host.Now must be current for this and all that follows. }
    procedure Receive(Frame: PPacket);
    function Deadline: TInstant; inline;
    procedure RunTimers;
  end;

implementation

uses
  Kernel.Net.Addresses, Kernel.Net.Ethernet, Kernel.Net.Limits, Kernel.Net.Tcp, Kernel.Net.Udp;

function TNetStack.Init(Listeners: PListenerTable; Mailboxes: PMailboxTable): Boolean;
begin
  FMailboxes := Mailboxes;
  FFragmentDeadline := Never;
  Result := Host.Link.Init(Host.Limits) and Tcp.Init(@Host, Listeners);
end;

{ Each core has its own table of neighbours, so the message visits them all. }
procedure TNetStack.ReceiveArp(Frame: PPacket);
var
  Message: TArpMessage;
begin
  if not ParseArp(Frame, Message) then
  begin
    Host.Discard(Frame, FramesMalformed);
    Exit;
  end;
  Host.Link.Receive(Message, (Frame^.Visits = 0) and not Host.IsCongested, Host.Now);
  if not (Host.IsOwn(Message.Target) or (Message.Target = Message.Sender)) or not Host.PassOn(Frame) then
    FreePacket(Frame);
end;

procedure TNetStack.ReceiveFragment(const Packet: TIpPacket);
var
  Whole: PPacket;
begin
  Whole := FReassembler.Add(Packet, Host.Now);
  FFragmentDeadline := FReassembler.Deadline;
  if Whole <> nil then
    Host.ToSelf.Add(Whole);
end;

procedure TNetStack.Report(const Error: TDeliveryError);
begin
  if Error.Protocol = TcpProtocol then
    ReportTcpError(Tcp, Error)
  else if Error.Protocol = UdpProtocol then
    ReportUdpError(FMailboxes^, Error);
end;

{ An error visits every core, since any may have the flow. }
procedure TNetStack.ReceiveIcmp(const Packet: TIpPacket);
var
  Error: TDeliveryError;
begin
  case FIcmp.Receive(Host, Packet, Error) of
    IcmpMalformed: Inc(Host.Counters[FramesMalformed]);
    IcmpReportsError:
      begin
        Report(Error);
        if Host.PassOn(Packet.Frame) then
          Exit;
      end;
  end;
  FreePacket(Packet.Frame);
end;

{ From the wire: no packet of a loopback address, or from one that cannot be answered (RFC 1122, 3.2.1.3).
  Only UDP hears broadcasts, and before there is an address, everything: that is how DHCP is answered. }
function TNetStack.IsForUs(const Packet: TIpPacket): Boolean;
var
  Own: TIpAddress;
begin
  Own := Host.Link.Settings^.Address;
  if Packet.Frame^.Looped then
    Result := True
  else if not IsUnicast(Packet.Envelope.Source) or (Packet.Envelope.Source = Own) then
    Result := False
  else if (Packet.Envelope.Destination = Own) and (Own <> AnyAddress) then
    Result := True
  else
    Result := (Packet.Envelope.Protocol = UdpProtocol) and (Host.Link.Settings^.IsBroadcast(Packet.Envelope.Destination)
      or ((Own = AnyAddress) and IsUnicast(Packet.Envelope.Destination)));
end;

procedure TNetStack.Receive(Frame: PPacket);
var
  Packet: TIpPacket;
begin
  if KindOf(Frame) <> Ipv4Frame then
  begin
    if KindOf(Frame) = ArpFrame then
      ReceiveArp(Frame)
    else
      FreePacket(Frame);
  end
  else if not ParseIpv4(Frame, Packet) then
    Host.Discard(Frame, FramesMalformed)
  else if not IsForUs(Packet) then
    FreePacket(Frame)
  else if Packet.IsFragment then
    ReceiveFragment(Packet)
  else if Packet.Envelope.Protocol = TcpProtocol then
    ReceiveTcp(Tcp, Packet)
  else if Packet.Envelope.Protocol = UdpProtocol then
    ReceiveUdp(Host, FIcmp, FMailboxes^, Packet)
  else if Packet.Envelope.Protocol = IcmpProtocol then
    ReceiveIcmp(Packet)
  else
  begin
    FIcmp.SendUnreachable(Host, Packet, NoSuchProtocol);
    FreePacket(Frame);
  end;
  if Host.Link.Undeliverable.First <> nil then
    ReportUndeliverable;
end;

procedure TNetStack.ReportUndeliverable;
var
  Frame: PPacket;
  Error: TDeliveryError;
begin
  while Host.Link.Undeliverable.First <> nil do
  begin
    Frame := Host.Link.Undeliverable.Take;
    Frame^.Skip(SizeOf(TEthernetHeader));
    if ParseQuotedPacket(PIpHeader(Frame^.Data), Frame^.Length, Error) then
      Report(Error);
    Host.Discard(Frame, FramesDropped);
  end;
end;

function TNetStack.Deadline: TInstant;
begin
  Result := Tcp.Timers.NextDeadline;
  if Host.Link.Deadline < Result then
    Result := Host.Link.Deadline;
  if FFragmentDeadline < Result then
    Result := FFragmentDeadline;
end;

procedure TNetStack.RunTimers;
begin
  Tcp.Timers.RunDue(Host.Now);
  if Host.Link.Deadline <= Host.Now then
  begin
    Host.Link.RetryWaiting(Host.Now);
    ReportUndeliverable;
  end;
  if FFragmentDeadline <= Host.Now then
  begin
    FReassembler.Expire(Host.Now);
    FFragmentDeadline := FReassembler.Deadline;
  end;
end;

end.
