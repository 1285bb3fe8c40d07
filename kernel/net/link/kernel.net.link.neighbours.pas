{ One core's view of the Ethernet: the neighbours' hardware addresses, found and kept fresh by ARP
  (RFC 826; RFC 1122, 2.3.2), and the frames that are ready to leave. }
unit Kernel.Net.Link.Neighbours;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets, Kernel.Net.Limits, Kernel.Net.Link.Ethernet,
  Kernel.Net.Link.Interfaces;

const
  NeighbourLifetime = 60 * Second;
  ArpInterval = 500 * Millisecond;
  { A neighbour that ignores so many requests is unreachable. }
  ArpTries = 6;

type
  PInterfaceAddresses = ^TInterfaceAddresses;

  TLink = record
  private type
    PNeighbour = ^TNeighbour;
    TNeighbour = record
      Address: TIpAddress;
      Mac: TMacAddress;
      Known: Boolean;
      Unanswered: Byte;
      { Until then the entry is used without asking. }
      AskAt: TInstant;
    end;
  private
    FNeighbours, FLastUsed: PNeighbour;
    FNeighbourMask: SizeInt;
    { Frames whose next hop, which is in their control block, has not answered yet. }
    FWaiting: TPacketList;
    FWaitingPages, FWaitingLimit: SizeInt;
    function Lookup(Address: TIpAddress; Create: Boolean): PNeighbour;
    procedure SendArp(Operation: TArpOperation; Target: TIpAddress; const TargetMac: TMacAddress);
    function Resolve(Address: TIpAddress; Now: TInstant): PNeighbour;
    procedure Hold(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
  public
    Mac: TMacAddress;
    Settings: PInterfaceAddresses;
    ToWire: TPacketList;
    { Frames whose next hop never answered. }
    Undeliverable: TPacketList;
    { When RetryWaiting is due. }
    Deadline: TInstant;
    function Init(const Limits: TNetLimits): Boolean;
    { Takes over an IPv4 frame whose Ethernet header is still to be filled in. }
    procedure Send(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
    { Every core learns from the message, but only one may answer it. }
    procedure Receive(const Message: TArpMessage; MayAnswer: Boolean; Now: TInstant);
    { Tells the neighbours who has our address now (RFC 5227, 2.3). }
    procedure Announce;
    procedure RetryWaiting(Now: TInstant);
  end;

implementation

const
  Ways = 4;
  UnknownMac: TMacAddress = (0, 0, 0, 0, 0, 0);

function TLink.Init(const Limits: TNetLimits): Boolean;
begin
  FNeighbours := AllocateTable(Limits.NeighbourEntries * SizeOf(TNeighbour));
  FNeighbourMask := Limits.NeighbourEntries - 1;
  FLastUsed := FNeighbours;
  FWaitingLimit := Limits.QueuedFrames div 2;
  Deadline := Never;
  Result := FNeighbours <> nil;
end;

{ A new entry replaces the one of its set that was confirmed longest ago. }
function TLink.Lookup(Address: TIpAddress; Create: Boolean): PNeighbour;
var
  Entry: PNeighbour;
  Way: Integer;
begin
  Entry := FNeighbours + (SizeInt(HashOf(Address)) * Ways) and FNeighbourMask;
  Result := Entry;
  for Way := 1 to Ways do
  begin
    if Entry^.Address = Address then
      Exit(Entry);
    if Entry^.AskAt < Result^.AskAt then
      Result := Entry;
    Inc(Entry);
  end;
  if not Create then
    Exit(nil);
  Result^ := Default(TNeighbour);
  Result^.Address := Address;
end;

procedure TLink.SendArp(Operation: TArpOperation; Target: TIpAddress; const TargetMac: TMacAddress);
var
  Message: TArpMessage;
  Frame: PPacket;
begin
  Message.Operation := Operation;
  Message.Sender := Settings^.Address;
  Message.SenderMac := Mac;
  Message.Target := Target;
  Message.TargetMac := TargetMac;
  Frame := BuildArp(Message);
  if Frame <> nil then
    ToWire.Add(Frame);
end;

{ An old entry stays in use while it is being confirmed. Nil when the neighbour has been given up. }
function TLink.Resolve(Address: TIpAddress; Now: TInstant): PNeighbour;
begin
  Result := Lookup(Address, True);
  if Now < Result^.AskAt then
    Exit;
  if (Result^.Unanswered = ArpTries) and Result^.Known then
  begin
    Result^.Known := False;
    Result^.Unanswered := 0;
  end;
  if Result^.Unanswered = ArpTries then
    Exit(nil);
  Inc(Result^.Unanswered);
  Result^.AskAt := Now + ArpInterval;
  SendArp(ArpRequest, Address, UnknownMac);
end;

procedure TLink.Hold(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
begin
  { The oldest frames go, so that a flood from addresses that do not exist shuts nobody out. }
  while FWaitingPages >= FWaitingLimit do
  begin
    Dec(FWaitingPages, FWaiting.First^.PageCount);
    FreePacket(FWaiting.Take);
  end;
  TIpAddress(Frame^.ControlBlock^) := NextHop;
  FWaiting.Add(Frame);
  Inc(FWaitingPages, Frame^.PageCount);
  if Deadline = Never then
    Deadline := Now + ArpInterval;
end;

procedure TLink.Send(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
var
  Header: PEthernetHeader;
  Neighbour: PNeighbour;
begin
  Header := PEthernetHeader(Frame^.Data);
  Header^.Source := Mac;
  if NextHop = BroadcastAddress then
  begin
    Header^.Destination := BroadcastMac;
    ToWire.Add(Frame);
    Exit;
  end;
  Neighbour := FLastUsed;
  if (Neighbour^.Address <> NextHop) or (Now >= Neighbour^.AskAt) then
  begin
    Neighbour := Resolve(NextHop, Now);
    if Neighbour = nil then
    begin
      { A new frame is a reason to try again. }
      Lookup(NextHop, True)^.Unanswered := 0;
      Neighbour := Resolve(NextHop, Now);
    end;
    FLastUsed := Neighbour;
  end;
  if Neighbour^.Known then
  begin
    Header^.Destination := Neighbour^.Mac;
    ToWire.Add(Frame);
  end
  else
    Hold(Frame, NextHop, Now);
end;

procedure TLink.RetryWaiting(Now: TInstant);
var
  Frames: TPacketList;
  Frame: PPacket;
  NextHop: TIpAddress;
begin
  Frames := FWaiting;
  FWaiting := Default(TPacketList);
  FWaitingPages := 0;
  Deadline := Never;
  while Frames.First <> nil do
  begin
    Frame := Frames.Take;
    NextHop := TIpAddress(Frame^.ControlBlock^);
    { A neighbour that was pushed out of the table is not asked again: that bounds the life of its frames. }
    if Lookup(NextHop, False) = nil then
      FreePacket(Frame)
    else if Resolve(NextHop, Now) = nil then
      Undeliverable.Add(Frame)
    else
      Send(Frame, NextHop, Now);
  end;
end;

procedure TLink.Receive(const Message: TArpMessage; MayAnswer: Boolean; Now: TInstant);
var
  ForUs, WasAwaited: Boolean;
  Neighbour: PNeighbour;
begin
  if (Settings^.Address = AnyAddress) or (Message.Sender = Settings^.Address) then
    Exit;
  ForUs := Message.Target = Settings^.Address;
  if ForUs and MayAnswer and (Message.Operation = ArpRequest) then
    SendArp(ArpReply, Message.Sender, Message.SenderMac);
  Neighbour := Lookup(Message.Sender, ForUs);
  if (Neighbour = nil) or (Message.Sender = AnyAddress) then
    Exit;
  WasAwaited := not Neighbour^.Known and (Neighbour^.Unanswered > 0);
  Neighbour^.Mac := Message.SenderMac;
  Neighbour^.Known := True;
  Neighbour^.Unanswered := 0;
  Neighbour^.AskAt := Now + NeighbourLifetime;
  if WasAwaited then
    RetryWaiting(Now);
end;

procedure TLink.Announce;
begin
  SendArp(ArpRequest, Settings^.Address, UnknownMac);
end;

end.
