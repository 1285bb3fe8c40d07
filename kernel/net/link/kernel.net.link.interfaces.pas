{ A network interface, as one core has it: its addresses, its neighbours, which it finds by ARP (RFC 826), and the
  frames that are ready to leave. Addresses and neighbours stay when one device is detached and another attached. }
unit Kernel.Net.Link.Interfaces;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets, Kernel.Net.Limits, Kernel.Net.Link.Devices,
  Kernel.Net.Link.Ethernet, Kernel.Net.Link.Neighbours;

type
  { AnyAddress stands for none. }
  TInterfaceAddresses = record
    Address, Mask, Gateway: TIpAddress;
    NameServers: array[0..1] of TIpAddress;
    function IsOnLink(Other: TIpAddress): Boolean; inline;
    function IsBroadcast(Other: TIpAddress): Boolean;
  end;

  TInterface = record
  private
    FLink: TLinkProperties;
    FIsAttached: Boolean;
    FNeighbours: TNeighbourTable;
    FLastUsed: PNeighbour;
    { Frames whose next hop, which is in their control block, has not answered yet. }
    FWaiting: TPacketList;
    FWaitingPages, FWaitingLimit: SizeInt;
    procedure SendArp(Operation: TArpOperation; Target: TIpAddress; const TargetMac: TMacAddress);
    function Resolve(Address: TIpAddress; Now: TInstant): PNeighbour;
    procedure Hold(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
    function TakeWaiting: TPacketList;
  public
    Addresses: TInterfaceAddresses;
    ToWire: TPacketList;
    { Frames whose next hop never answered. }
    Undeliverable: TPacketList;
    { When RetryWaiting is due. }
    Deadline: TInstant;
    { On zeroed memory. False if there is no memory for the table. }
    function Init(const Limits: TNetLimits): Boolean;
    procedure Attach(const DeviceLink: TLinkProperties);
    { Drops the frames that have not left: they were made for that device's offloads and MTU. }
    procedure Detach;
    { While a device is attached: takes over an IPv4 frame whose Ethernet header is still to be filled in. }
    procedure Send(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
    { Every core learns from the message, but only one may answer it. }
    procedure Receive(const Message: TArpMessage; MayAnswer: Boolean; Now: TInstant);
    { Tells the neighbours who has our address now (RFC 5227, 2.3). }
    procedure Announce;
    procedure RetryWaiting(Now: TInstant);
    property IsAttached: Boolean read FIsAttached;
    { Of the device that was attached last; all zeroes before the first. }
    property Link: TLinkProperties read FLink;
  end;

implementation

const
  UnknownMac: TMacAddress = (0, 0, 0, 0, 0, 0);

function TInterfaceAddresses.IsOnLink(Other: TIpAddress): Boolean;
begin
  Result := InSameSubnet(Other, Address, Mask);
end;

function TInterfaceAddresses.IsBroadcast(Other: TIpAddress): Boolean;
begin
  Result := (Other = BroadcastAddress) or IsSubnetBroadcast(Other, Address, Mask);
end;

function TInterface.Init(const Limits: TNetLimits): Boolean;
begin
  FWaitingLimit := Limits.QueuedFrames div 2;
  Deadline := Never;
  Result := FNeighbours.Init(Limits.NeighbourEntries);
  if Result then
    FLastUsed := FNeighbours.Lookup(AnyAddress, True);
end;

{ The device may hang on another switch than the last, with other neighbours behind the same addresses. }
procedure TInterface.Attach(const DeviceLink: TLinkProperties);
begin
  FLink := DeviceLink;
  FIsAttached := True;
  FNeighbours.MarkStale;
  Announce;
end;

procedure TInterface.Detach;
begin
  FIsAttached := False;
  ToWire.Clear;
  TakeWaiting.Clear;
end;

procedure TInterface.SendArp(Operation: TArpOperation; Target: TIpAddress; const TargetMac: TMacAddress);
var
  Message: TArpMessage;
  Frame: PPacket;
begin
  if not FIsAttached then
    Exit;
  Message.Operation := Operation;
  Message.Sender := Addresses.Address;
  Message.SenderMac := FLink.Mac;
  Message.Target := Target;
  Message.TargetMac := TargetMac;
  Frame := BuildArp(Message);
  if Frame <> nil then
    ToWire.Add(Frame);
end;

{ Nil when the neighbour has been given up. }
function TInterface.Resolve(Address: TIpAddress; Now: TInstant): PNeighbour;
begin
  Result := FNeighbours.Lookup(Address, True);
  if Now < Result^.AskAt then
    Exit;
  if not Result^.Ask(Now) then
    Exit(nil);
  SendArp(ArpRequest, Address, UnknownMac);
end;

procedure TInterface.Hold(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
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

function TInterface.TakeWaiting: TPacketList;
begin
  Result := FWaiting;
  FWaiting := Default(TPacketList);
  FWaitingPages := 0;
  Deadline := Never;
end;

procedure TInterface.Send(Frame: PPacket; NextHop: TIpAddress; Now: TInstant);
var
  Header: PEthernetHeader;
  Neighbour: PNeighbour;
begin
  Header := PEthernetHeader(Frame^.Data);
  Header^.Source := FLink.Mac;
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
      FNeighbours.Lookup(NextHop, True)^.Unanswered := 0;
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

procedure TInterface.RetryWaiting(Now: TInstant);
var
  Frames: TPacketList;
  Frame: PPacket;
  NextHop: TIpAddress;
begin
  Frames := TakeWaiting;
  while Frames.First <> nil do
  begin
    Frame := Frames.Take;
    NextHop := TIpAddress(Frame^.ControlBlock^);
    { A neighbour that was pushed out of the table is not asked again: that bounds the life of its frames. }
    if FNeighbours.Lookup(NextHop, False) = nil then
      FreePacket(Frame)
    else if Resolve(NextHop, Now) = nil then
      Undeliverable.Add(Frame)
    else
      Send(Frame, NextHop, Now);
  end;
end;

procedure TInterface.Receive(const Message: TArpMessage; MayAnswer: Boolean; Now: TInstant);
var
  ForUs, WasAwaited: Boolean;
  Neighbour: PNeighbour;
begin
  if (Addresses.Address = AnyAddress) or (Message.Sender = Addresses.Address) then
    Exit;
  ForUs := Message.Target = Addresses.Address;
  if ForUs and MayAnswer and (Message.Operation = ArpRequest) then
    SendArp(ArpReply, Message.Sender, Message.SenderMac);
  Neighbour := FNeighbours.Lookup(Message.Sender, ForUs);
  if (Neighbour = nil) or (Message.Sender = AnyAddress) then
    Exit;
  WasAwaited := not Neighbour^.Known and (Neighbour^.Unanswered > 0);
  Neighbour^.Confirm(Message.SenderMac, Now);
  if WasAwaited then
    RetryWaiting(Now);
end;

procedure TInterface.Announce;
begin
  if Addresses.Address <> AnyAddress then
    SendArp(ArpRequest, Addresses.Address, UnknownMac);
end;

end.
