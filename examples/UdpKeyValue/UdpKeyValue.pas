{ The store on raw frames, with no network stack: each request is turned into its reply where it lies.

    anoa -r UdpKeyValue --net tap:tap0 -e ADDRESS=10.0.0.2 }
program UdpKeyValue;

uses
  SysUtils, Anoa.Packets, KeyValueStore;

type
  TIpAddress = packed array[0..3] of Byte;

  { Numbers of more than a byte are big-endian. }
  TEthernet = packed record
    Target, Source: TMacAddress;
    Protocol: Word;
  end;

  TArp = packed record
    Ethernet: TEthernet;
    Hardware, Protocol, Sizes, Operation: Word;
    SenderMac: TMacAddress;
    Sender: DWord;
    TargetMac: TMacAddress;
    Target: DWord;
  end;

  TUdp = packed record
    Ethernet: TEthernet;
    VersionAndSize, Service: Byte;
    IpLength, Identification, Fragment: Word;
    TimeToLive, Protocol: Byte;
    IpChecksum: Word;
    Source, Target: DWord;
    SourcePort, TargetPort, UdpLength, UdpChecksum: Word;
  end;

const
  IpProtocol = $0800;
  ArpProtocol = $0806;
  ArpRequest = 1;
  ArpReply = 2;
  PlainIpv4 = $45;
  IpHeaderSize = 20;
  DontFragment = $4000;
  UdpProtocol = 17;
  UdpHeaderSize = 8;

var
  Mac: TMacAddress;
  Address: DWord;

{ The ones' complement sum of RFC 1071, which is the same in either byte order. }
function Checksum(Data: PByte; Size: SizeInt; Sum: QWord): Word;
var
  Index: SizeInt;
begin
  for Index := 0 to Size div 2 - 1 do
    Inc(Sum, PWord(Data)[Index]);
  if Odd(Size) then
    Inc(Sum, Data[Size - 1]);
  while Sum > High(Word) do
    Sum := Sum and High(Word) + Sum shr 16;
  Result := Sum xor High(Word);
end;

function UdpChecksum(const Udp: TUdp): Word;
begin
  Result := Checksum(@Udp.SourcePort, BEtoN(Udp.UdpLength),
    QWord(Udp.Source) + Udp.Target + NtoBE(Word(UdpProtocol)) + Udp.UdpLength);
end;

function AnswerArp(var Arp: TArp): Boolean;
begin
  Result := (BEtoN(Arp.Operation) = ArpRequest) and (BEtoN(Arp.Protocol) = IpProtocol) and (Arp.Target = Address);
  Arp.Operation := NtoBE(Word(ArpReply));
  Arp.TargetMac := Arp.SenderMac;
  Arp.Target := Arp.Sender;
  Arp.SenderMac := Mac;
  Arp.Sender := Address;
end;

function IsRequest(const Udp: TUdp; FrameLength: SizeInt): Boolean;
var
  Size: SizeInt;
begin
  Size := BEtoN(Udp.UdpLength) - UdpHeaderSize;
  Result := (Udp.VersionAndSize = PlainIpv4) and (Udp.Protocol = UdpProtocol) and (Udp.Target = Address)
    and (BEtoN(Udp.Fragment) and not DontFragment = 0) and (BEtoN(Udp.TargetPort) = StorePort)
    and (Size >= 0) and (SizeOf(Udp) + Size <= FrameLength) and (Checksum(@Udp.VersionAndSize, IpHeaderSize, 0) = 0)
    and ((Udp.UdpChecksum = 0) or (UdpChecksum(Udp) = 0));
end;

{ Returns the length of the frame. }
function AnswerUdp(var Udp: TUdp): SizeInt;
var
  Size: SizeInt;
begin
  Size := Answer(PChar(@Udp) + SizeOf(Udp), BEtoN(Udp.UdpLength) - UdpHeaderSize);
  Udp.IpLength := NtoBE(Word(IpHeaderSize + UdpHeaderSize + Size));
  Udp.TimeToLive := 64;
  Udp.Target := Udp.Source;
  Udp.Source := Address;
  Udp.IpChecksum := 0;
  Udp.IpChecksum := Checksum(@Udp.VersionAndSize, IpHeaderSize, 0);
  Udp.TargetPort := Udp.SourcePort;
  Udp.SourcePort := NtoBE(Word(StorePort));
  Udp.UdpLength := NtoBE(Word(UdpHeaderSize + Size));
  Udp.UdpChecksum := 0;
  Udp.UdpChecksum := UdpChecksum(Udp);
  { Zero would mean that there is none (RFC 768). }
  if Udp.UdpChecksum = 0 then
    Udp.UdpChecksum := High(Word);
  Result := SizeOf(Udp) + Size;
end;

function TurnIntoReply(var Frame: TFrame): Boolean;
var
  Ethernet: ^TEthernet;
  Data: Pointer;
begin
  Data := Frame.Data;
  Ethernet := Data;
  { ARP's message happens to be as long as UDP's headers. }
  if Frame.Length < SizeOf(TUdp) then
    Exit(False);
  Result := (BEtoN(Ethernet^.Protocol) = IpProtocol) and IsRequest(TUdp(Data^), Frame.Length);
  if Result then
    Frame.Length := AnswerUdp(TUdp(Data^))
  else if BEtoN(Ethernet^.Protocol) = ArpProtocol then
    Result := AnswerArp(TArp(Data^));
  Ethernet^.Target := Ethernet^.Source;
  Ethernet^.Source := Mac;
end;

function ParseAddress(const Text: string): DWord;
var
  Parts: TStringArray;
  Index, Value: Integer;
begin
  Parts := Text.Split('.');
  Result := 0;
  for Index := 0 to High(TIpAddress) do
  begin
    if (Length(Parts) <> SizeOf(TIpAddress)) or not TryStrToInt(Parts[Index], Value) or (Value <> Byte(Value)) then
      raise EConvertError.CreateFmt('ADDRESS is "%s", which is no IPv4 address', [Text]);
    TIpAddress(Result)[Index] := Value;
  end;
end;

var
  Card: TCard;
  Queue: TFrameQueue;
  Burst: array[0..63] of TFrame;
  Index, Replies: Integer;
begin
  Address := ParseAddress('10.0.0.2');
  if GetEnvironmentVariable('ADDRESS') <> '' then
    Address := ParseAddress(GetEnvironmentVariable('ADDRESS'));
  Card := OpenCard(0);
  Mac := Card.Mac;
  Queue := Card.TakeQueue;
  WriteLn('serving');
  while KeepPolling do
  begin
    Replies := 0;
    for Index := 0 to Queue.Receive(Burst) - 1 do
      if TurnIntoReply(Burst[Index]) then
      begin
        Burst[Replies] := Burst[Index];
        Inc(Replies);
      end
      else
        Burst[Index].Free;
    Queue.Send(Burst, Replies);
  end;
end.
