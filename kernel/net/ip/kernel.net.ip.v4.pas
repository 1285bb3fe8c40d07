{ The IPv4 header (RFC 791): checked into a plain record on the way in, and written on the way out. }
unit Kernel.Net.Ip.V4;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses, Kernel.Net.Buffer.Packets, Kernel.Net.Buffer.Wire, Kernel.Net.Flows, Kernel.Net.Link.Ethernet;

const
  IcmpProtocol = 1;
  TcpProtocol = 6;
  UdpProtocol = 17;
  MaxIpPacket = 65535;
  { The parts of the fragment field. The offset counts units of eight bytes. }
  DontFragment = $4000;
  MoreFragments = $2000;
  FragmentOffsetMask = $1FFF;

type
  PIpHeader = ^TIpHeader;
  TIpHeader = packed record
    VersionAndLength, Service: Byte;
    TotalLength, Identification, Fragment: Word;
    TimeToLive, Protocol: Byte;
    Checksum: Word;
    Source, Destination: TIpv4Field;
    function Length: SizeInt; inline;
  end;

  { What a header says, received or to be sent. }
  TIpEnvelope = record
    Source, Destination: TIpAddress;
    Identification, Fragment: Word;
    Protocol: Byte;
    PayloadLength: SizeInt;
    { What TCP's and UDP's checksums cover besides their own bytes. }
    function PseudoHeaderSum: QWord; inline;
  end;

  { A received packet. The frame stays whole, so that it can be passed on to another core. }
  TIpPacket = record
    Envelope: TIpEnvelope;
    Frame: PPacket;
    Payload: PByte;
    { How much of the payload lies in the first piece. }
    Contiguous: SizeInt;
    function IsFragment: Boolean; inline;
    function PayloadOffset: SizeInt; inline;
    function TransportSum: Word;
    function TransportChecksumIsValid: Boolean; inline;
  end;

  { Of a fragment's flow only the remote address is known. }
  TFrameClass = (OtherFrame, FragmentFrame, TcpFrame, UdpFrame);

const
  { Where a payload starts in a new packet, so that every header fits before it. }
  PayloadHeadroom = 128;
  FrameHeaders = SizeOf(TEthernetHeader) + SizeOf(TIpHeader);

{ A glance at the headers, to choose the core that will check them. It sets as much of the flow as its hash takes. }
function Classify(Frame: PPacket; out Flow: TFlow): TFrameClass;
{ Also cuts off the frame's padding. Options are skipped. }
function ParseIpv4(Frame: PPacket; out Packet: TIpPacket): Boolean;
{ Puts the IP header, and an Ethernet header without addresses, before the payload. }
procedure PrependHeaders(Frame: PPacket; const Envelope: TIpEnvelope);

implementation

const
  PlainVersion4 = $45;
  DefaultTimeToLive = 64;

function TIpHeader.Length: SizeInt;
begin
  Result := 4 * (VersionAndLength and $0F);
end;

function TIpEnvelope.PseudoHeaderSum: QWord;
begin
  { Shifting a sum by a byte swaps the bytes of what it folds to. }
  Result := QWord(ToIpv4(Source)) + ToIpv4(Destination) + QWord(Protocol + PayloadLength) shl 8;
end;

function TIpPacket.IsFragment: Boolean;
begin
  Result := Envelope.Fragment and (MoreFragments or FragmentOffsetMask) <> 0;
end;

function TIpPacket.PayloadOffset: SizeInt;
begin
  Result := Payload - Frame^.Data;
end;

function TIpPacket.TransportSum: Word;
begin
  Result := Fold(Envelope.PseudoHeaderSum + SumOfChain(Frame, PayloadOffset));
end;

function TIpPacket.TransportChecksumIsValid: Boolean;
begin
  Result := (Frame^.Checksum = ChecksumTrusted) or (TransportSum = ValidSum);
end;

function Classify(Frame: PPacket; out Flow: TFlow): TFrameClass;
var
  Header: PIpHeader;
  Ports: PWord;
begin
  Result := OtherFrame;
  if (Frame^.Length < FrameHeaders) or (KindOf(Frame) <> Ipv4Frame) then
    Exit;
  Header := PIpHeader(Frame^.Data + SizeOf(TEthernetHeader));
  Flow.RemoteAddress := FromIpv4(Header^.Source);
  if Swap16(Header^.Fragment) and (MoreFragments or FragmentOffsetMask) <> 0 then
    Exit(FragmentFrame);
  Ports := PWord(PByte(Header) + Header^.Length);
  if PByte(Ports + 2) > Frame^.Data + Frame^.Length then
    Exit;
  Flow.RemotePort := Swap16(Ports[0]);
  Flow.LocalPort := Swap16(Ports[1]);
  case Header^.Protocol of
    TcpProtocol: Result := TcpFrame;
    UdpProtocol: Result := UdpFrame;
  end;
end;

function SumOfPlainHeader(Words: PDWord): QWord; inline;
begin
  Result := QWord(Words[0]) + Words[1] + Words[2] + Words[3] + Words[4];
end;

function ParseIpv4(Frame: PPacket; out Packet: TIpPacket): Boolean;
var
  Header: PIpHeader;
  HeaderLength, FrameLength: SizeInt;
  Sum: QWord;
begin
  Result := False;
  if Frame^.Length < FrameHeaders then
    Exit;
  Header := PIpHeader(Frame^.Data + SizeOf(TEthernetHeader));
  HeaderLength := Header^.Length;
  if Header^.VersionAndLength = PlainVersion4 then
    Sum := SumOfPlainHeader(PDWord(Header))
  else if (Header^.VersionAndLength in [PlainVersion4..$4F])
    and (Frame^.Length >= SizeOf(TEthernetHeader) + HeaderLength) then
    Sum := SumOfBytes(PByte(Header), HeaderLength)
  else
    Exit;
  Packet.Envelope.PayloadLength := Swap16(Header^.TotalLength) - HeaderLength;
  if (Fold(Sum) <> ValidSum) or (Packet.Envelope.PayloadLength < 0) then
    Exit;
  FrameLength := SizeOf(TEthernetHeader) + HeaderLength + Packet.Envelope.PayloadLength;
  if (FrameLength <> Frame^.Length) or (Frame^.More <> nil) then
  begin
    if Frame^.TotalLength < FrameLength then
      Exit;
    Frame^.Truncate(FrameLength);
  end;
  Packet.Envelope.Source := FromIpv4(Header^.Source);
  Packet.Envelope.Destination := FromIpv4(Header^.Destination);
  Packet.Envelope.Identification := Swap16(Header^.Identification);
  Packet.Envelope.Fragment := Swap16(Header^.Fragment);
  Packet.Envelope.Protocol := Header^.Protocol;
  Packet.Frame := Frame;
  Packet.Payload := PByte(Header) + HeaderLength;
  Packet.Contiguous := Frame^.Length - SizeOf(TEthernetHeader) - HeaderLength;
  Result := True;
end;

procedure PrependHeaders(Frame: PPacket; const Envelope: TIpEnvelope);
var
  Header: PIpHeader;
begin
  Header := Frame^.Prepend(SizeOf(TIpHeader));
  Header^.VersionAndLength := PlainVersion4;
  Header^.Service := 0;
  Header^.TotalLength := Swap16(SizeOf(TIpHeader) + Envelope.PayloadLength);
  Header^.Identification := Swap16(Envelope.Identification);
  Header^.Fragment := Swap16(Envelope.Fragment);
  Header^.TimeToLive := DefaultTimeToLive;
  Header^.Protocol := Envelope.Protocol;
  Header^.Checksum := 0;
  Header^.Source := ToIpv4(Envelope.Source);
  Header^.Destination := ToIpv4(Envelope.Destination);
  Header^.Checksum := Fold(SumOfPlainHeader(PDWord(Header))) xor $FFFF;
  PEthernetHeader(Frame^.Prepend(SizeOf(TEthernetHeader)))^.Kind := Ipv4Frame;
end;

end.
