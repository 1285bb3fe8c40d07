{ ICMP (RFC 792): echo, and "destination unreachable" in both directions. }
unit Kernel.Net.Ip.Icmp;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Time, Kernel.Net.Addresses, Kernel.Net.Flows, Kernel.Net.Ip.Layer, Kernel.Net.Ip.V4;

type
  TUnreachableCode = (NoRouteToNetwork, NoRouteToHost, NoSuchProtocol, NoSuchPort, FragmentationNeeded);

  { What went wrong with a packet of ours. }
  TDeliveryError = record
    Protocol: Byte;
    Flow: TFlow;
    { For TCP: the sequence number of the segment, which a forger does not know. }
    Sequence: DWord;
    Reason: TResult;
    { With EMSGSIZE. }
    PathMtu: Word;
  end;

  TIcmpVerdict = (IcmpHandled, IcmpMalformed, IcmpReportsError);

  { All zeroes is ready for use. }
  TIcmp = record
  private
    FErrorsPaidUntil: TInstant;
  public
    { Leaves the frame to the caller. }
    function Receive(var Ip: TIpLayer; const Packet: TIpPacket; out Error: TDeliveryError): TIcmpVerdict;
    procedure SendUnreachable(var Ip: TIpLayer; const Packet: TIpPacket; Code: TUnreachableCode);
  end;

{ Reads the flow from the first Count bytes of a packet that we sent. }
function ParseQuotedPacket(Header: PIpHeader; Count: SizeInt; out Error: TDeliveryError): Boolean;

implementation

uses
  Kernel.Base.Sizes, Kernel.Net.Buffer.Packets, Kernel.Net.Buffer.Wire, Kernel.Net.Limits, Kernel.Net.Link.Ethernet;

type
  PIcmpHeader = ^TIcmpHeader;
  TIcmpHeader = packed record
    Kind, Code: Byte;
    Checksum, Unused, NextHopMtu: Word;
  end;

const
  EchoReply = 0;
  DestinationUnreachable = 3;
  EchoRequest = 8;
  TimeExceeded = 11;
  { An error quotes at least this much of the transport's header. }
  QuotedBytes = 8;
  { Errors are limited to a thousand a second, in bursts of fifty (RFC 1812, 4.3.2.8). }
  ErrorSpacing = Millisecond;
  ErrorBurst = 50;

function ParseQuotedPacket(Header: PIpHeader; Count: SizeInt; out Error: TDeliveryError): Boolean;
var
  Transport: PByte;
begin
  Result := (Count >= SizeOf(TIpHeader)) and (Header^.Length >= SizeOf(TIpHeader))
    and (Count >= Header^.Length + QuotedBytes) and (Swap16(Header^.Fragment) and FragmentOffsetMask = 0);
  if not Result then
    Exit;
  Transport := PByte(Header) + Header^.Length;
  Error.Protocol := Header^.Protocol;
  Error.Flow.LocalAddress := FromIpv4(Header^.Source);
  Error.Flow.RemoteAddress := FromIpv4(Header^.Destination);
  Error.Flow.LocalPort := Swap16(PWord(Transport)[0]);
  Error.Flow.RemotePort := Swap16(PWord(Transport)[1]);
  Error.Sequence := Swap32(PDWord(Transport)[1]);
  Error.Reason := -EHOSTUNREACH;
end;

procedure AnswerEcho(var Ip: TIpLayer; const Packet: TIpPacket);
var
  Reply: PPacket;
begin
  Reply := NewPacket(PayloadHeadroom);
  if (Reply = nil) or not Reply^.ExtendFrom(Packet.Frame, Packet.PayloadOffset, Packet.Envelope.PayloadLength) then
  begin
    Ip.Discard(Reply, FramesDropped);
    Exit;
  end;
  PIcmpHeader(Reply^.Data)^.Kind := EchoReply;
  PIcmpHeader(Reply^.Data)^.Checksum := 0;
  Ip.SendDatagram(Reply, Packet.Envelope.Destination, Packet.Envelope.Source, IcmpProtocol);
end;

function TIcmp.Receive(var Ip: TIpLayer; const Packet: TIpPacket; out Error: TDeliveryError): TIcmpVerdict;
var
  Header: PIcmpHeader;
begin
  Header := PIcmpHeader(Packet.Payload);
  if (Packet.Contiguous < SizeOf(TIcmpHeader))
    or (Fold(SumOfChain(Packet.Frame, Packet.PayloadOffset)) <> ValidSum) then
    Exit(IcmpMalformed);
  if (Header^.Kind = EchoRequest) and not PacketsAreScarce then
    AnswerEcho(Ip, Packet);
  if not (Header^.Kind in [DestinationUnreachable, TimeExceeded]) then
    Exit(IcmpHandled);
  if not ParseQuotedPacket(PIpHeader(Header + 1), Packet.Contiguous - SizeOf(TIcmpHeader), Error)
    or not Ip.IsOwn(Error.Flow.LocalAddress) then
    Exit(IcmpMalformed);
  if Header^.Kind = DestinationUnreachable then
    case Header^.Code of
      Ord(NoRouteToNetwork): Error.Reason := -ENETUNREACH;
      Ord(NoSuchProtocol), Ord(NoSuchPort): Error.Reason := -ECONNREFUSED;
      Ord(FragmentationNeeded): Error.Reason := -EMSGSIZE;
    end;
  Error.PathMtu := Swap16(Header^.NextHopMtu);
  Result := IcmpReportsError;
end;

procedure TIcmp.SendUnreachable(var Ip: TIpLayer; const Packet: TIpPacket; Code: TUnreachableCode);
var
  Message: PPacket;
  Header: PIcmpHeader;
begin
  { Never about a broadcast (RFC 1122, 3.2.2). }
  if not Ip.IsOwn(Packet.Envelope.Destination) or (FErrorsPaidUntil > Ip.Now + ErrorBurst * ErrorSpacing) then
    Exit;
  FErrorsPaidUntil := Max(FErrorsPaidUntil, Ip.Now) + ErrorSpacing;
  Message := NewPacket(PayloadHeadroom);
  if Message = nil then
    Exit;
  Message^.ExtendFrom(Packet.Frame, SizeOf(TEthernetHeader),
    Packet.PayloadOffset - SizeOf(TEthernetHeader) + Min(QuotedBytes, Packet.Envelope.PayloadLength));
  Header := Message^.Prepend(SizeOf(TIcmpHeader));
  Header^ := Default(TIcmpHeader);
  Header^.Kind := DestinationUnreachable;
  Header^.Code := Ord(Code);
  Ip.SendDatagram(Message, Packet.Envelope.Destination, Packet.Envelope.Source, IcmpProtocol);
end;

end.
