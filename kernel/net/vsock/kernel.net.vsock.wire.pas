{ The packets of vsock (Virtio 1.2, 5.10.6). Each lies in one piece, its header first. }
unit Kernel.Net.Vsock.Wire;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses, Kernel.Net.Buffer.Packets;

const
  StreamSocket = 1;
  { Left free before every packet, for handing it to another core. }
  VsockHeadroom = 16;

type
  TVsockOperation = (VsockInvalid, VsockRequest, VsockResponse, VsockReset, VsockShutdown, VsockData,
    VsockCreditUpdate, VsockCreditRequest);
  {$push}{$packset 4}
  TShutdownFlags = set of (NoMoreReceiving, NoMoreSending);
  {$pop}

  PVsockHeader = ^TVsockHeader;
  TVsockHeader = packed record
    SourceCid, TargetCid: QWord;
    SourcePort, TargetPort: DWord;
    PayloadSize: DWord;
    SocketType, OperationCode: Word;
    Flags: TShutdownFlags;
    { How many bytes the sender can hold, and how many it has passed on so far, modulo 2^32. }
    Window, Consumed: DWord;
    { VsockInvalid for a code that is not known. }
    function Operation: TVsockOperation;
  end;

const
  MaxVsockPayload = PacketCapacity - VsockHeadroom - SizeOf(TVsockHeader);

function HeaderOf(Packet: PPacket): PVsockHeader; inline;
{ Whether the packet is whole and meant for this guest; if so, cuts off what follows its payload. Back ends
  also return buffers that they never filled, which fail here. }
function CheckVsockPacket(Packet: PPacket; LocalCid: TContextId): Boolean;

implementation

function TVsockHeader.Operation: TVsockOperation;
begin
  if OperationCode > Ord(High(TVsockOperation)) then
    Exit(VsockInvalid);
  Result := TVsockOperation(OperationCode);
end;

function HeaderOf(Packet: PPacket): PVsockHeader;
begin
  Result := PVsockHeader(Packet^.Data);
end;

function CheckVsockPacket(Packet: PPacket; LocalCid: TContextId): Boolean;
var
  Header: PVsockHeader;
begin
  Header := HeaderOf(Packet);
  Result := (Packet^.Length >= SizeOf(TVsockHeader)) and (Header^.OperationCode <> Ord(VsockInvalid))
    and (Header^.PayloadSize <= Packet^.Length - SizeOf(TVsockHeader))
    and (Header^.TargetCid = LocalCid) and (Header^.SourceCid <= High(TContextId));
  if Result then
    Packet^.Length := SizeOf(TVsockHeader) + Header^.PayloadSize;
end;

end.
