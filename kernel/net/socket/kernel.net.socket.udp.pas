{ A UDP socket: a mailbox, which is opened by a bind or by the first use. }
unit Kernel.Net.Socket.Udp;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Readiness, Kernel.Net.Addresses, Kernel.Net.Socket.Base, Kernel.Net.Udp.Mailboxes,
  Kernel.Process.Files;

type
  PUdpSocket = ^TUdpSocket;
  TUdpSocket = object(TSocket)
  strict private
    FMailbox: PMailbox;
    function EnsureBound: TResult;
  protected
    function Measure: TReadiness; virtual;
    function BindHere(const Endpoint: TEndpoint): TResult; virtual;
    function TakeErrorHere: TResult; virtual;
  public
    function Connect(const Peer: TEndpoint): TResult; virtual;
    { Undoes Connect. }
    function Disconnect: TResult;
    function Send(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; Target: PEndpoint): TResult; virtual;
    function Receive(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; out Sender: TEndpoint): TResult;
      virtual;
    function Shutdown(Directions: TDirections): TResult; virtual;
    function Available: TResult; virtual;
    procedure Close; virtual;
  end;

{ On this core. Nil if there is no memory. }
function NewUdpSocket: PUdpSocket;

implementation

uses
  Kernel.Mem.Objects, Kernel.Net.Buffer.Packets, Kernel.Net.PerCore.Interfaces, Kernel.Net.Ports,
  Kernel.Net.Udp.Datagrams, Kernel.Sched.Threads;

function NewUdpSocket: PUdpSocket;
begin
  Result := AllocateObject(SizeOf(TUdpSocket));
  if Result <> nil then
    Result^.Init(OverUdp);
end;

{ Also brings the mailbox's settings up to date. }
function TUdpSocket.Measure: TReadiness;
begin
  if FMailbox <> nil then
    FMailbox^.KeepsAllErrors := HearsAllErrors in Switches;
  Result := [Writable];
  if (Receiving in FShut) or ((FMailbox <> nil) and (FMailbox^.Waiting > 0)) then
    Include(Result, Readable);
  if (FMailbox <> nil) and (FMailbox^.Error <> Success) then
    Result := Result + [Readable, Failed];
end;

function TUdpSocket.BindHere(const Endpoint: TEndpoint): TResult;
begin
  Result := Reserve(Endpoint);
  if Result <> Success then
    Exit;
  FMailbox := OpenMailbox(Local.Address, Local.Port);
  if FMailbox = nil then
  begin
    ReleasePort;
    Local.Port := 0;
    Exit(-ENOBUFS);
  end;
  FMailbox^.Watchers.Add(FWatch, @PublishSocket, @Self);
  if (Endpoint.Port <> 0) and not IsLoopback(Local.Address) then
    DatagramPorts.Serve(Local.Port);
end;

function TUdpSocket.EnsureBound: TResult;
begin
  Result := Success;
  if FMailbox = nil then
    Result := BindHere(IpEndpoint(AnyAddress, 0));
end;

function TUdpSocket.TakeErrorHere: TResult;
begin
  if FMailbox = nil then
    Exit(Success);
  Result := FMailbox^.Error;
  FMailbox^.Error := Success;
end;

function TUdpSocket.Connect(const Peer: TEndpoint): TResult;

  function Step: TResult;
  begin
    Result := EnsureBound;
    if Result <> Success then
      Exit;
    FMailbox^.Peer := Peer;
    Remote := Peer;
    { Programs connect a UDP socket to learn their own address. }
    if (FMailbox^.Local.Address = AnyAddress) and IsLoopback(Peer.Address) then
      Local.Address := LoopbackAddress
    else if FMailbox^.Local.Address = AnyAddress then
      Local.Address := InterfaceAddresses.Address;
  end;

begin
  WaitForRoute(Peer);
  Result := OnOwner(@Step);
end;

function TUdpSocket.Disconnect: TResult;

  function Step: TResult;
  begin
    Remote := Default(TEndpoint);
    if FMailbox <> nil then
    begin
      FMailbox^.Peer := Remote;
      Local := FMailbox^.Local;
    end;
    Result := Success;
  end;

begin
  Result := OnOwner(@Step);
end;

function TUdpSocket.Send(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; Target: PEndpoint): TResult;

  function Step: TResult;
  begin
    Result := EnsureBound;
    if Result = Success then
      Result := TakeErrorHere;
    if Result = Success then
      Result := SendDatagram(FMailbox, Target^, Buffer, Count);
    if Result = Success then
      Result := Count;
  end;

begin
  if (Target = nil) and (Remote.Port = 0) then
    Exit(-EDESTADDRREQ);
  if Target = nil then
    Target := @Remote;
  if Target^.Port = 0 then
    Exit(-EINVAL);
  if Sending in FShut then
    Exit(-EPIPE);
  WaitForRoute(Target^);
  Result := OnOwner(@Step);
  { Nothing else would make a loop of sends let the datagrams leave. }
  YieldThread;
end;

function TUdpSocket.Receive(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; out Sender: TEndpoint): TResult;

  function Step: TResult;
  var
    Datagram: PPacket;
  begin
    Result := TakeErrorHere;
    if Result <> Success then
      Exit;
    if not (Readable in Measure) then
      Exit(-EAGAIN);
    if (FMailbox = nil) or (FMailbox^.Waiting = 0) then
      Exit(0);
    Datagram := FMailbox^.Peek(Sender);
    Result := Datagram^.TotalLength;
    if Count > Result then
      Count := Result;
    if not Datagram^.CopyOut(Buffer, Count) then
      Exit(-EFAULT);
    if not (GiveFullLength in Options) then
      Result := Count;
    if not (OnlyPeek in Options) then
      FMailbox^.DropFirst;
  end;

begin
  Sender := Remote;
  Result := Retry(@Step, Receiving, Options);
end;

{ As on Linux, it wakes a waiting receiver even where it reports that there is no peer. }
function TUdpSocket.Shutdown(Directions: TDirections): TResult;

  function Step: TResult;
  begin
    FShut := FShut + Directions;
    Result := Success;
    if Remote.Port = 0 then
      Result := -ENOTCONN;
  end;

begin
  Result := OnOwner(@Step);
end;

function TUdpSocket.Available: TResult;

  function Step: TResult;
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

  function Step: TResult;
  begin
    if FMailbox <> nil then
      CloseMailbox(FMailbox);
    FMailbox := nil;
    Result := Success;
  end;

begin
  OnOwner(@Step);
end;

end.
