{ Part of Anoa.Service: TDatagramService, which owns an inbox. }

procedure SendFrom(Inbox: PInbox; const Remote: TEndpoint; const Data: RawByteString);
begin
  if Inbox^.Core <> CurrentCore then
    RaiseWrongCore('datagram service', Inbox^.Core);
  if Length(Data) > MaxDatagramSize then
    RaiseOutOfRange('A datagram''s size', Length(Data), 0, MaxDatagramSize);
  Inbox^.Send(Remote, PByte(Data), Length(Data));
end;

function TDatagram.RemoteAddress: string;
begin
  Result := IpAddressText(FAddress);
end;

procedure TDatagram.Reply(const Data: RawByteString);
begin
  SendFrom(FInbox, IpEndpoint(FAddress, FPort), Data);
end;

procedure DeliverDatagram(Inbox: PInbox);
var
  Datagram: TDatagram;
  Sender: TEndpoint;
  Packet: PPacket;
begin
  Packet := Inbox^.Mailbox^.Peek(Sender);
  Datagram.FInbox := Inbox;
  Datagram.FAddress := Sender.Address;
  Datagram.FPort := Sender.Port;
  try
    SetLength(Datagram.FData, Packet^.TotalLength);
    Packet^.Gather(0, PByte(Datagram.FData), Length(Datagram.FData));
  finally
    Inbox^.Mailbox^.DropFirst;
  end;
  TDatagramService(Inbox^.Instance).OnDatagram(Datagram);
end;

class function TDatagramService.Ports: Pointer;
begin
  Result := @DatagramPorts;
end;

procedure TDatagramService.BindPort(Port: Word);
begin
  FInbox := NewInbox(Port);
  if FInbox = nil then
    OutOfMemoryError;
  PInbox(FInbox)^.Instance := Self;
end;

procedure TDatagramService.ServePort(Port: Word);
begin
  PInbox(FInbox)^.Serve(@DeliverDatagram);
end;

procedure TDatagramService.OnDatagram(const Datagram: TDatagram);
begin
end;

procedure TDatagramService.Send(const Address: string; Port: Word; const Data: RawByteString);
var
  Remote: TEndpoint;
begin
  StartedHost(Self);
  Remote := ToEndpoint(Address, Port);
  if Remote.Family <> Ipv4Family then
    raise EServiceError.CreateFmt('Cannot send a datagram to %s: vsock has only connections', [Address]);
  SendFrom(FInbox, Remote, Data);
end;
