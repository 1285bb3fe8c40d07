{ Which core a received frame belongs to. It only glances at the headers: that core's stack checks them. }
unit Kernel.Net.Steering;

{$include kernel.inc}

interface

uses
  Kernel.Net.Host, Kernel.Net.Packets;

{ The host's own core, if any would do. }
function CoreForFrame(const Host: TIpHost; Frame: PPacket): Integer;

implementation

uses
  Kernel.Net.Ethernet, Kernel.Net.Flows, Kernel.Net.Ipv4, Kernel.Net.Ports, Kernel.Net.Wire;

function CoreForFrame(const Host: TIpHost; Frame: PPacket): Integer;
var
  Header: PIpHeader;
  Ports: PWord;
  Flow: TFlow;
  Spread: DWord;
begin
  Result := Host.Core;
  Header := PIpHeader(Frame^.Data + SizeOf(TEthernetHeader));
  if (Frame^.Length < FrameHeaders) or (KindOf(Frame) <> Ipv4Frame) then
    Exit;
  { Fragments have no ports. They meet on one core, and the whole packet is steered again. }
  if Swap16(Header^.Fragment) and (MoreFragments or FragmentOffsetMask) <> 0 then
    Exit(Swap32(Header^.Source) mod DWord(Host.CoreTotal));
  Ports := PWord(PByte(Header) + Header^.Length);
  if not (Header^.Protocol in [TcpProtocol, UdpProtocol]) or (PByte(Ports + 2) > Frame^.Data + Frame^.Length) then
    Exit;
  Flow.RemoteAddress := Swap32(Header^.Source);
  Flow.RemotePort := Swap16(Ports[0]);
  Flow.LocalPort := Swap16(Ports[1]);
  { The low bits choose the bucket in the core's table. }
  Spread := Host.Secret.Hash(Flow.Key) shr 16;
  if Header^.Protocol = TcpProtocol then
    Result := StreamPorts.CoreFor(Flow.LocalPort, Spread)
  else
    Result := DatagramPorts.CoreFor(Flow.LocalPort, Spread);
  { See FirstOutgoingPort. }
  if Result = NoCore then
    Result := Flow.LocalPort mod Host.CoreTotal;
end;

end.
