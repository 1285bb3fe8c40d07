{ UDP (RFC 768), between the IP layer and the mailboxes. }
unit Kernel.Net.Udp;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses, Kernel.Net.Host, Kernel.Net.Icmp, Kernel.Net.Ipv4, Kernel.Net.Mailboxes;

{ Takes the frame over. }
procedure ReceiveUdp(var Host: TIpHost; var Icmp: TIcmp; var Mailboxes: TMailboxTable; const Packet: TIpPacket);
procedure ReportUdpError(var Mailboxes: TMailboxTable; const Error: TDeliveryError);
function SendUdp(var Host: TIpHost; const Local, Remote: TEndpoint; Data: PByte; Count: SizeInt): TNetError;

implementation

uses
  Kernel.Net.Limits, Kernel.Net.Packets, Kernel.Net.Wire;

type
  PUdpHeader = ^TUdpHeader;
  TUdpHeader = packed record
    SourcePort, DestinationPort, Length, Checksum: Word;
  end;

procedure ReceiveUdp(var Host: TIpHost; var Icmp: TIcmp; var Mailboxes: TMailboxTable; const Packet: TIpPacket);
var
  Header: PUdpHeader;
  Sender: TEndpoint;
  Mailbox: PMailbox;
begin
  Header := PUdpHeader(Packet.Payload);
  if (Packet.Contiguous < SizeOf(TUdpHeader)) or (Swap16(Header^.Length) <> Packet.Envelope.PayloadLength)
    or Host.Link.Settings^.IsBroadcast(Packet.Envelope.Source)
    or ((Header^.Checksum <> 0) and not Packet.TransportChecksumIsValid) then
  begin
    Host.Discard(Packet.Frame, FramesMalformed);
    Exit;
  end;
  Sender := IpEndpoint(Packet.Envelope.Source, Swap16(Header^.SourcePort));
  Mailbox := Mailboxes.Find(IpEndpoint(Packet.Envelope.Destination, Swap16(Header^.DestinationPort)), Sender);
  if Mailbox = nil then
  begin
    Icmp.SendUnreachable(Host, Packet, NoSuchPort);
    FreePacket(Packet.Frame);
    Exit;
  end;
  Packet.Frame^.Skip(Packet.PayloadOffset + SizeOf(TUdpHeader));
  if not Mailbox^.Deliver(Packet.Frame, Sender) then
    Inc(Host.Counters[FramesDropped]);
end;

procedure ReportUdpError(var Mailboxes: TMailboxTable; const Error: TDeliveryError);
var
  Mailbox: PMailbox;
begin
  Mailbox := Mailboxes.Find(IpEndpoint(Error.Flow.LocalAddress, Error.Flow.LocalPort),
    IpEndpoint(Error.Flow.RemoteAddress, Error.Flow.RemotePort));
  if (Mailbox <> nil) and (Error.Reason <> DatagramTooLong) then
    Mailbox^.Report(Error.Reason);
end;

{ A broadcast, such as DHCP's, needs no address, but it does need a device. }
function CanReach(var Host: TIpHost; Source, Destination: TIpAddress): Boolean;
begin
  if IsLoopback(Source) or IsLoopback(Destination) then
    Result := (Destination <> AnyAddress) and Host.IsOwn(Destination)
  else if Destination = BroadcastAddress then
    Result := Host.Mtu > 0
  else
    Result := IsUnicast(Destination) and (Host.SourceFor(Destination) <> AnyAddress);
end;

function SendUdp(var Host: TIpHost; const Local, Remote: TEndpoint; Data: PByte; Count: SizeInt): TNetError;
var
  Source: TIpAddress;
  Datagram: PPacket;
  Header: PUdpHeader;
begin
  if Count > MaxDatagramSize then
    Exit(DatagramTooLong);
  Source := Local.Address;
  if Source = AnyAddress then
    Source := Host.SourceFor(Remote.Address);
  if not CanReach(Host, Source, Remote.Address) then
    Exit(NetworkUnreachable);
  if Host.IsCongested or PacketsAreScarce then
    Exit(OutOfNetMemory);
  Datagram := NewPacket(PayloadHeadroom);
  if (Datagram = nil) or not Datagram^.Extend(Data, Count) then
  begin
    FreePacket(Datagram);
    Exit(OutOfNetMemory);
  end;
  Header := Datagram^.Prepend(SizeOf(TUdpHeader));
  Header^.SourcePort := Swap16(Local.Port);
  Header^.DestinationPort := Swap16(Remote.Port);
  Header^.Length := Swap16(SizeOf(TUdpHeader) + Count);
  Header^.Checksum := 0;
  Host.SendDatagram(Datagram, Source, Remote.Address, UdpProtocol);
  Result := NoNetError;
end;

end.
