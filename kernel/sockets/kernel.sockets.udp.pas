{ A UDP socket: a mailbox, which is opened by a bind or by the first use. }
unit Kernel.Sockets.Udp;

{$include kernel.inc}

interface

uses
  Kernel.Fs.OpenFiles, Kernel.Fs.Outcomes, Kernel.Net.Addresses, Kernel.Net.Mailboxes, Kernel.Sockets.Base;

type
  PUdpSocket = ^TUdpSocket;
  TUdpSocket = object(TSocket)
  strict private
    FMailbox: PMailbox;
    function EnsureBound: TOutcome;
  protected
    function Measure: TReadiness; virtual;
    function BindHere(const Endpoint: TEndpoint): TOutcome; virtual;
    function TakeErrorHere: TOutcome; virtual;
  public
    function Connect(const Peer: TEndpoint): TOutcome; virtual;
    function Send(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; Target: PEndpoint): TOutcome; virtual;
    function Receive(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; out Sender: TEndpoint): TOutcome;
      virtual;
    function Shutdown(Directions: TDirections): TOutcome; virtual;
    function Available: TOutcome; virtual;
    procedure Close; virtual;
  end;

{ On this core. Nil if there is no memory. }
function NewUdpSocket: PUdpSocket;

implementation

uses
  Kernel.Mem.Objects, Kernel.Net.Configuration, Kernel.Net.Datagrams, Kernel.Net.Packets, Kernel.Net.Ports,
  Kernel.Sched.Threads, Kernel.Sockets.Routes;

function NewUdpSocket: PUdpSocket;
begin
  Result := AllocateObject(SizeOf(TUdpSocket));
  if Result <> nil then
    Result^.Init(DatagramPorts);
end;

function TUdpSocket.Measure: TReadiness;
begin
  Result := [Writable];
  if (Receiving in FShut) or ((FMailbox <> nil) and (FMailbox^.Waiting > 0)) then
    Include(Result, Readable);
  if (FMailbox <> nil) and (FMailbox^.Error <> NoNetError) then
    Result := Result + [Readable, Failed];
end;

function TUdpSocket.BindHere(const Endpoint: TEndpoint): TOutcome;
begin
  Result := Reserve(Endpoint);
  if Result <> Done then
    Exit;
  FMailbox := OpenMailbox(Local.Address, Local.Port, @PublishSocket, @Self);
  if FMailbox = nil then
  begin
    ReleasePort;
    Local.Port := 0;
    Result := NoBuffers;
  end
  else if (Endpoint.Port <> 0) and not IsLoopback(Local.Address) then
    DatagramPorts.Serve(Local.Port);
end;

function TUdpSocket.EnsureBound: TOutcome;
begin
  Result := Done;
  if FMailbox = nil then
    Result := BindHere(IpEndpoint(AnyAddress, 0));
end;

function TUdpSocket.TakeErrorHere: TOutcome;
begin
  if FMailbox = nil then
    Exit(Done);
  Result := NetOutcomes[FMailbox^.Error];
  FMailbox^.Error := NoNetError;
end;

function TUdpSocket.Connect(const Peer: TEndpoint): TOutcome;

  function Step: TOutcome;
  begin
    Result := EnsureBound;
    if Result <> Done then
      Exit;
    FMailbox^.Peer := Peer;
    Remote := Peer;
    { Programs connect a UDP socket to learn their own address. }
    if (FMailbox^.Local.Address = AnyAddress) and IsLoopback(Peer.Address) then
      Local.Address := LoopbackAddress
    else if FMailbox^.Local.Address = AnyAddress then
      Local.Address := NetSettings.Address;
  end;

begin
  WaitForRoute(Peer);
  Result := OnOwner(@Step);
end;

function TUdpSocket.Send(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; Target: PEndpoint): TOutcome;

  function Step: TOutcome;
  begin
    Result := EnsureBound;
    if Result = Done then
      Result := TakeErrorHere;
    if Result = Done then
      Result := NetOutcomes[SendDatagram(FMailbox, Target^, Buffer, Count)];
    if Result = Done then
      Result := Count;
  end;

begin
  if (Target = nil) and (Remote.Port = 0) then
    Exit(AddressRequired);
  if Target = nil then
    Target := @Remote;
  if Target^.Port = 0 then
    Exit(InvalidArgument);
  if Sending in FShut then
    Exit(BrokenPipe);
  WaitForRoute(Target^);
  Result := OnOwner(@Step);
  { Nothing else would make a loop of sends let the datagrams leave. }
  YieldThread;
end;

function TUdpSocket.Receive(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; out Sender: TEndpoint): TOutcome;

  function Step: TOutcome;
  var
    Datagram: PPacket;
  begin
    Result := TakeErrorHere;
    if Result <> Done then
      Exit;
    if not (Readable in Measure) then
      Exit(WouldBlock);
    if (FMailbox = nil) or (FMailbox^.Waiting = 0) then
      Exit(0);
    Datagram := FMailbox^.Peek(Sender);
    Result := Datagram^.TotalLength;
    if Count > Result then
      Count := Result;
    Datagram^.CopyOut(0, Buffer, Count);
    if not (GiveFullLength in Options) then
      Result := Count;
    if not (OnlyPeek in Options) then
      FMailbox^.DropFirst;
  end;

begin
  Sender := Remote;
  Result := Persist(@Step, Receiving, Options);
end;

{ As on Linux, it wakes a waiting receiver even where it reports that there is no peer. }
function TUdpSocket.Shutdown(Directions: TDirections): TOutcome;

  function Step: TOutcome;
  begin
    FShut := FShut + Directions;
    Result := Done;
    if Remote.Port = 0 then
      Result := NotConnected;
  end;

begin
  Result := OnOwner(@Step);
end;

function TUdpSocket.Available: TOutcome;

  function Step: TOutcome;
  var
    Sender: TEndpoint;
  begin
    Result := 0;
    if (FMailbox <> nil) and (FMailbox^.Waiting > 0) then
      Result := FMailbox^.Peek(Sender)^.TotalLength;
  end;

begin
  Result := OnOwner(@Step);
end;

procedure TUdpSocket.Close;

  function Step: TOutcome;
  begin
    if FMailbox <> nil then
      CloseMailbox(FMailbox);
    FMailbox := nil;
    Result := Done;
  end;

begin
  OnOwner(@Step);
end;

end.
