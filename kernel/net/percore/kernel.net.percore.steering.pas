{ What decides the core of a received frame. This only glances at the headers: that core's stack checks them. }
unit Kernel.Net.PerCore.Steering;

{$include kernel.inc}

interface

uses
  Kernel.Net.Buffer.Packets, Kernel.Net.Flows;

type
  { Of a fragment's flow only the remote address is known. }
  TFrameClass = (OtherFrame, FragmentFrame, TcpFrame, UdpFrame);

{ Sets as much of the flow as its hash takes. }
function Classify(Frame: PPacket; out Flow: TFlow): TFrameClass;

implementation

uses
  Kernel.Net.Addresses, Kernel.Net.Buffer.Wire, Kernel.Net.Ip.V4, Kernel.Net.Link.Ethernet;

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

end.
