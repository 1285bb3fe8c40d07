{ A TCP socket: at first nothing, later a listener or a stream. }
unit Kernel.Net.Socket.Tcp;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Readiness, Kernel.Net.Addresses, Kernel.Net.Listeners, Kernel.Net.Socket.Base,
  Kernel.Net.Streams, Kernel.Process.Files;

const
  { A sender waits while so many bytes are pending. }
  SendBufferSize = 256 * 1024;

type
  PTcpSocket = ^TTcpSocket;
  TTcpSocket = object(TSocket)
  strict private
    FStream: PStream;
    FListener: PListener;
    FFailureReported, FConnectReported: Boolean;
    procedure Attach(Stream: PStream);
    procedure StopListening;
    function Connecting: Boolean;
    function Room: SizeInt;
  protected
    function Measure: TReadiness; virtual;
    function TakeErrorHere: TResult; virtual;
  public
    { Refresh after a change. }
    Liveness: TLiveness;
    function Listen(Backlog: Integer): TResult;
    function Accept(out Socket: PTcpSocket): TResult;
    function Connect(const Peer: TEndpoint): TResult; virtual;
    function Send(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; Target: PEndpoint): TResult; virtual;
    function Receive(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; out Sender: TEndpoint): TResult;
      virtual;
    function Shutdown(Directions: TDirections): TResult; virtual;
    function Available: TResult; virtual;
    procedure Close; virtual;
    function IsListening: Boolean;
  end;

{ On this core. Nil if there is no memory. }
function NewTcpSocket: PTcpSocket;

implementation

uses
  Kernel.Mem.Objects, Kernel.Mem.Pressure, Kernel.Mem.Vm.Access, Kernel.Net.PerCore.Interfaces, Kernel.Net.Transports;

const
  { Programs ask for 5 out of habit, which would drop the connections of any burst. }
  LeastBacklog = 1024;
  GreatestBacklog = 4096;
  ScarceSendBufferSize = 16 * 1024;

function NewTcpSocket: PTcpSocket;
begin
  Result := AllocateObject(SizeOf(TTcpSocket));
  if Result <> nil then
    Result^.Init(OverTcp);
end;

procedure TTcpSocket.Attach(Stream: PStream);
begin
  FStream := Stream;
  Stream^.Watchers.Add(FWatch, @PublishSocket, @Self);
end;

function TTcpSocket.IsListening: Boolean;
begin
  Result := FListener <> nil;
end;

function TTcpSocket.Connecting: Boolean;
begin
  Result := not (StreamConnected in FStream^.Flags) and (FStream^.Failure = Success);
end;

function TTcpSocket.Room: SizeInt;
begin
  Result := SendBufferSize - FStream^.Pending;
  if MemoryIsShort then
    Result := ScarceSendBufferSize - FStream^.Pending;
end;

{ Also brings the endpoints and the stream's settings up to date. }
function TTcpSocket.Measure: TReadiness;
begin
  Result := [];
  if FListener <> nil then
  begin
    if FListener^.Waiting > 0 then
      Result := [Readable];
    Exit;
  end;
  if FStream = nil then
    Exit([Readable, Writable, HungUp]);
  Local := FStream^.Local;
  if FStream^.Failure <> Success then
  begin
    Result := [Readable, Writable, HungUp];
    if not FFailureReported then
      Include(Result, Failed);
    Exit;
  end;
  if CompareByte(Liveness, FStream^.Liveness, SizeOf(Liveness)) <> 0 then
    FStream^.SetLiveness(Liveness);
  if Connecting then
    Exit;
  Remote := FStream^.Remote;
  if (KeepsAlive in Switches) <> (KeepAliveRequested in FStream^.Flags) then
    FStream^.SetKeepAlive(KeepsAlive in Switches);
  if (FStream^.Available > 0) or (PeerFinished in FStream^.Flags) or (Receiving in FShut) then
    Include(Result, Readable);
  if (Sending in FShut) and ((PeerFinished in FStream^.Flags) or (Receiving in FShut)) then
    Include(Result, HungUp);
  { Only when half the buffer is free, so that a sender is not woken for every acknowledgement. }
  if (Sending in FShut) or (Room > FStream^.Pending) then
    Include(Result, Writable)
  else
    FStream^.NotifyWhenPendingBelow(SendBufferSize div 2);
end;

function TTcpSocket.TakeErrorHere: TResult;
begin
  Result := Success;
  if (FStream <> nil) and not FFailureReported then
  begin
    Result := FStream^.Failure;
    FFailureReported := Result <> Success;
  end;
end;

function TTcpSocket.Listen(Backlog: Integer): TResult;

  function Step: TResult;
  begin
    if FStream <> nil then
      Exit(-EINVAL);
    Result := Success;
    if not FBound then
      Result := Reserve(Local);
    if (Result <> Success) or (FListener <> nil) then
      Exit;
    FListener := OpenListener(Local.Address, Local.Port, Backlog);
    if FListener = nil then
      Exit(-ENOBUFS);
    FListener^.Watchers.Add(FWatch, @PublishSocket, @Self);
  end;

begin
  if Backlog < LeastBacklog then
    Backlog := LeastBacklog;
  if Backlog > GreatestBacklog then
    Backlog := GreatestBacklog;
  Result := OnOwner(@Step);
end;

procedure TTcpSocket.StopListening;
begin
  CloseListener(FListener);
  FListener := nil;
  FBound := False;
end;

function TTcpSocket.Accept(out Socket: PTcpSocket): TResult;

  function Step: TResult;
  begin
    if FListener = nil then
      Exit(-EINVAL);
    if FListener^.Waiting = 0 then
      Exit(-EAGAIN);
    Socket := NewTcpSocket;
    if Socket = nil then
      Exit(-ENOBUFS);
    Socket^.Switches := Switches;
    Socket^.Timeouts := Timeouts;
    Socket^.Liveness := Liveness;
    Socket^.FConnectReported := True;
    Socket^.Attach(FListener^.Accept);
    Socket^.Remote := Socket^.FStream^.Remote;
    Socket^.Publish;
    Result := Success;
  end;

begin
  Result := Retry(@Step, Receiving, []);
end;

function TTcpSocket.Connect(const Peer: TEndpoint): TResult;
var
  Begun: Boolean;

  function Step: TResult;
  var
    Stream: PStream;
  begin
    if (FListener <> nil) or FConnectReported then
      Exit(-EISCONN);
    if FStream = nil then
    begin
      Result := ConnectStream(Peer, Ord(FBound) * Local.Port, Stream);
      if Result <> Success then
        Exit;
      Attach(Stream);
      FFailureReported := False;
      Begun := True;
    end;
    if Connecting then
      Exit(-EAGAIN);
    FConnectReported := StreamConnected in FStream^.Flags;
    if FConnectReported then
      Exit(Success);
    { The socket may be used for another attempt. }
    Result := FStream^.Failure;
    FStream^.Abort;
    FStream := nil;
  end;

begin
  Begun := False;
  WaitForRoute(Peer);
  Result := Retry(@Step, Sending, []);
  if (Result = -EAGAIN) and Begun then
    Result := -EINPROGRESS
  else if Result = -EAGAIN then
    Result := -EALREADY;
end;

function TTcpSocket.Send(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; Target: PEndpoint): TResult;
var
  Sent: SizeInt;

  function Step: TResult;
  begin
    if (Sent = 0) and (Failed in Readiness) then
      Exit(TakeErrorHere);
    if (FStream = nil) or (FStream^.Failure <> Success) or (Sending in FShut) then
      Exit(-EPIPE);
    Result := Room;
    if Connecting or (Result <= 0) then
      Exit(-EAGAIN);
    if Result > Count - Sent then
      Result := Count - Sent;
    Result := FStream^.Send(Buffer + Sent, Result);
    if (Result = 0) and (Count > 0) then
      Result := -ENOBUFS;
  end;

begin
  { A send that waits goes in steps, and must not fail after the first. Any other takes only what fits, and is called
    again with the rest, so a look at all of the buffer would make the transfer quadratic. }
  if MayWait(Options) and not CanCopyIn(Buffer, Count) then
    Exit(-EFAULT);
  Sent := 0;
  Result := RetryUntil(Count, Sent, @Step, Sending, Options);
end;

function TTcpSocket.Receive(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; out Sender: TEndpoint): TResult;
var
  Received: SizeInt;

  function Step: TResult;
  begin
    if FStream = nil then
      Exit(-ENOTCONN);
    Result := FStream^.Available;
    if Result > Count - Received then
      Result := Count - Received;
    if Result > 0 then
    begin
      if not FStream^.Incoming.First^.CopyOut(Buffer + Received, Result) then
        Exit(-EFAULT);
      if not (OnlyPeek in Options) then
        FStream^.Consume(Result);
    end
    else if (Count = 0) or (PeerFinished in FStream^.Flags) or (Receiving in FShut) then
      Result := 0
    else if FStream^.Failure = Success then
      Result := -EAGAIN
    else if Received = 0 then
      Result := TakeErrorHere;
  end;

begin
  Received := 0;
  Result := RetryUntil(LeastToReceive(Count, Options), Received, @Step, Receiving, Options);
  Sender := Remote;
end;

function TTcpSocket.Shutdown(Directions: TDirections): TResult;

  function Step: TResult;
  begin
    Result := Success;
    if FListener <> nil then
    begin
      if Receiving in Directions then
        StopListening;
    end
    else if (FStream = nil) or (FStream^.Failure <> Success) then
      Result := -ENOTCONN
    else
    begin
      FShut := FShut + Directions;
      if Sending in Directions then
        FStream^.Finish;
    end;
  end;

begin
  Result := OnOwner(@Step);
end;

function TTcpSocket.Available: TResult;

  function Step: TResult;
  begin
    Result := 0;
    if FStream <> nil then
      Result := FStream^.Available;
  end;

begin
  Result := OnOwner(@Step);
end;

procedure TTcpSocket.Close;

  function Step: TResult;
  begin
    if FListener <> nil then
      StopListening
    else if (FStream <> nil) and ((ResetsOnClose in Switches) or Connecting) then
      FStream^.Abort
    else if FStream <> nil then
      FStream^.Close;
    FStream := nil;
    ReleasePort;
    Result := Success;
  end;

begin
  OnOwner(@Step);
end;

end.
