{ One vsock connection (Virtio 1.2, 5.10.6). The link loses and reorders nothing, so there is no
  retransmission: only a handshake, credit, and a close, which always ends in one side's reset.

  Receive only notes what happened. Advance then sends whatever the state calls for, so a packet for which
  there was no memory is simply tried again. }
unit Kernel.Net.Vsock.Connections;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Time, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets, Kernel.Net.Streams,
  Kernel.Net.Vsock.Table, Kernel.Net.Vsock.Wire, Kernel.Sched.Timers;

const
  ReceiveWindow = 128 * 1024;
  { vhost-device-vsock never answers a request for a port at which nobody listens. }
  ConnectTimeout = 5 * Second;
  { How long a closed connection waits for a peer that takes nothing. }
  LingerTimeout = 30 * Second;
  { The same for a peer that said it would receive no more. It is still sent what it has credit for, because
    back ends that end in a Unix socket say so on a mere half close. }
  DeafPeerTimeout = 2 * Second;

type
  { What the connections of one core share. }
  PVsockContext = ^TVsockContext;
  TVsockContext = record
    OutputQueue: TOutputQueue;
    Timers: TTimerQueue;
    Table: TVsockTable;
    { For the device, in order. }
    Output: TPacketList;
  end;

  TVsockState = (OwingRequest, AwaitingResponse, OwingResponse, Established, OwingReset, Ended);

  PVsockConnection = ^TVsockConnection;
  TVsockConnection = object(TStream)
  strict private
    FShared: PVsockContext;
    FEntry: TVsockEntry;
    FState: TVsockState;
    { Counts of bytes, modulo 2^32. }
    FSent, FReceived, FPeerConsumed, FToldConsumed: DWord;
    FPeerWindow: DWord;
    FShutdownSent: TShutdownFlags;
    FPeerIsDeaf, FCreditAskedFor: Boolean;
    { While we wait for the peer, the timer makes us ask again, at growing intervals. }
    FTimer: TTimer;
    FWaitingSince: TInstant;
    FWaiting, FLingering, FShouldAsk: Boolean;
    function Consumed: DWord; inline;
    function Credit: Int64;
    function Emit(Operation: TVsockOperation; Shutdown: TShutdownFlags = []; Size: SizeInt = 0): Boolean;
    procedure Conclude(Final: TVsockState; Reason: TResult);
    procedure ReceiveData(Packet: PPacket);
    procedure NoteCredit(const Header: TVsockHeader);
    function SendData: Boolean;
    function SendShutdown: Boolean;
    function SendCredit: Boolean;
    function SendOwed: Boolean;
    function UserTimeout: TDuration;
    procedure KeepWaiting(Now: TInstant);
  private
    procedure TimerFired;
  public
    { On zeroed memory. Accepts the request, or connects if that is nil. }
    procedure Open(Shared: PVsockContext; LocalCid: TContextId; const Key: TVsockKey; Request: PVsockHeader);
    { Takes over a checked packet. }
    procedure Receive(Packet: PPacket);
    { As if the peer had reset it. }
    procedure Sever;
    procedure Advance(Now: TInstant);
    function CanBeFreed: Boolean;
  end;

implementation

const
  FirstCreditProbe = 10 * Millisecond;
  FirstCloseProbe = 100 * Millisecond;
  LongestProbeInterval = 500 * Millisecond;
  BothWays = [NoMoreReceiving, NoMoreSending];

procedure HandleTimer(Connection: Pointer);
begin
  PVsockConnection(Connection)^.TimerFired;
end;

procedure TVsockConnection.TimerFired;
begin
  FShouldAsk := True;
  Schedule;
end;

procedure TVsockConnection.Open(Shared: PVsockContext; LocalCid: TContextId; const Key: TVsockKey;
  Request: PVsockHeader);
begin
  FShared := Shared;
  OutputQueue := @Shared^.OutputQueue;
  Local := VsockEndpoint(LocalCid, Key.LocalPort);
  Remote := VsockEndpoint(Key.RemoteCid, Key.RemotePort);
  FTimer.Handler := @HandleTimer;
  FTimer.Context := @Self;
  FEntry.Key := Key;
  FEntry.Owner := @Self;
  Shared^.Table.Add(FEntry);
  if Request <> nil then
  begin
    FState := OwingResponse;
    Include(Flags, StreamConnected);
    NoteCredit(Request^);
  end;
  Schedule;
end;

function TVsockConnection.Consumed: DWord;
begin
  Result := DWord(FReceived - Incoming.Count);
end;

{ Negative if the peer has shrunk its window (5.10.6.3). }
function TVsockConnection.Credit: Int64;
begin
  Result := Int64(FPeerWindow) - DWord(Int64(FSent) - FPeerConsumed);
end;

function TVsockConnection.Emit(Operation: TVsockOperation; Shutdown: TShutdownFlags; Size: SizeInt): Boolean;
var
  Packet: PPacket;
  Header: PVsockHeader;
begin
  if not MayMakeFrame then
    Exit(False);
  Packet := NewPacket(VsockHeadroom);
  if Packet = nil then
    Exit(False);
  Packet^.Length := SizeOf(TVsockHeader) + Size;
  FToldConsumed := Consumed;
  Header := HeaderOf(Packet);
  Header^.SourceCid := Local.Cid;
  Header^.TargetCid := Remote.Cid;
  Header^.SourcePort := Local.Port;
  Header^.TargetPort := Remote.Port;
  Header^.PayloadSize := Size;
  Header^.SocketType := StreamSocket;
  Header^.OperationCode := Ord(Operation);
  Header^.Flags := Shutdown;
  Header^.Window := ReceiveWindow;
  Header^.Consumed := FToldConsumed;
  if Size > 0 then
    Outgoing.First^.Gather(0, PByte(Header + 1), Size);
  FShared^.Output.Add(Packet);
  Result := True;
end;

{ Final is OwingReset or Ended. It is no failure if both sides had said all they had to say. }
procedure TVsockConnection.Conclude(Final: TVsockState; Reason: TResult);
begin
  FState := Final;
  if Final = Ended then
    FShared^.Table.Remove(FEntry);
  if (Failure = Success) and (([PeerFinished, FinishRequested] - Flags <> []) or (Pending > 0)) then
    Fail(Reason);
  Outgoing.Clear;
end;

procedure TVsockConnection.Sever;
begin
  Schedule;
  Conclude(Ended, -ECONNRESET);
end;

procedure TVsockConnection.NoteCredit(const Header: TVsockHeader);
begin
  if Header.Consumed <> FPeerConsumed then
    FWaiting := False;
  FPeerWindow := Header.Window;
  FPeerConsumed := Header.Consumed;
end;

{ Received bytes cannot be dropped and sent again. So when the last pages are going, a connection that
  hoards them is reset, and so is any whose buffer cannot be replaced: a device without buffers could not even
  tell us of the closes that would free memory. }
procedure TVsockConnection.ReceiveData(Packet: PPacket);
begin
  Packet^.Skip(SizeOf(TVsockHeader));
  if (PeerFinished in Flags) or (Available + Packet^.Length > ReceiveWindow) then
    Conclude(OwingReset, -ECONNRESET)
  else if PacketsAreScarce and ((Available > ReceiveWindow div 4) or not MayMakeFrame) then
    Conclude(OwingReset, -ENOBUFS)
  else
  begin
    FReceived := DWord(FReceived + Packet^.Length);
    Incoming.Adopt(Packet);
    Notify;
    Exit;
  end;
  FreePacket(Packet);
end;

procedure TVsockConnection.Receive(Packet: PPacket);
var
  Header: PVsockHeader;
begin
  Header := HeaderOf(Packet);
  Schedule;
  NoteCredit(Header^);
  if Header^.Operation = VsockReset then
  begin
    if StreamConnected in Flags then
      Conclude(Ended, -ECONNRESET)
    else
      Conclude(Ended, -ECONNREFUSED);
  end
  else if (FState = AwaitingResponse) and (Header^.Operation = VsockResponse) then
  begin
    FState := Established;
    FWaiting := False;
    Include(Flags, StreamConnected);
    Notify;
  end
  else if not (FState in [OwingResponse, Established]) then
    Conclude(OwingReset, -ECONNRESET)
  else
    case Header^.Operation of
      VsockData:
        begin
          ReceiveData(Packet);
          Exit;
        end;
      VsockShutdown:
        begin
          FPeerIsDeaf := FPeerIsDeaf or (NoMoreReceiving in Header^.Flags);
          if (NoMoreSending in Header^.Flags) and not (PeerFinished in Flags) then
          begin
            Include(Flags, PeerFinished);
            Notify;
          end;
        end;
      VsockCreditRequest:
        FCreditAskedFor := True;
      VsockCreditUpdate: ;
    else
      Conclude(OwingReset, -ECONNRESET);
    end;
  FreePacket(Packet);
end;

function TVsockConnection.SendData: Boolean;
var
  Size: Int64;
begin
  while (Pending > 0) and (Credit > 0) do
  begin
    Size := Credit;
    if Size > Pending then
      Size := Pending;
    if Size > MaxVsockPayload then
      Size := MaxVsockPayload;
    if not Emit(VsockData, [], Size) then
      Exit(False);
    FSent := DWord(FSent + Size);
    FWaiting := False;
    Delivered(Size);
  end;
  Result := True;
end;

{ The peer answers a shutdown both ways with a reset once it has passed our bytes on. vhost-device-vsock
  forgets one that came before that, so it is repeated. }
function TVsockConnection.SendShutdown: Boolean;
var
  Wanted: TShutdownFlags;
begin
  Result := True;
  if not (FinishRequested in Flags) or (Pending > 0) then
    Exit;
  Wanted := [NoMoreSending];
  if [StreamReleased, PeerFinished] * Flags <> [] then
    Wanted := BothWays;
  if FPeerIsDeaf and (PeerFinished in Flags) then
    Conclude(OwingReset, -ECONNRESET)
  else if (Wanted <> FShutdownSent) or (FShouldAsk and (Wanted = BothWays)) then
  begin
    Result := Emit(VsockShutdown, Wanted);
    if Result then
      FShutdownSent := Wanted;
  end;
end;

{ A request for credit is answered only when there is some: a peer that hears of none asks again at once. }
function TVsockConnection.SendCredit: Boolean;
var
  RunningLow: Boolean;
begin
  RunningLow := (Consumed <> FToldConsumed) and (DWord(Int64(FReceived) - FToldConsumed) > ReceiveWindow div 2);
  if RunningLow or (FCreditAskedFor and (Available < ReceiveWindow)) then
  begin
    if not Emit(VsockCreditUpdate) then
      Exit(False);
    FCreditAskedFor := False;
  end;
  Result := not FShouldAsk or Emit(VsockCreditRequest);
end;

{ False if memory ran out on the way. }
function TVsockConnection.SendOwed: Boolean;
begin
  if (FState = OwingRequest) and Emit(VsockRequest) then
    FState := AwaitingResponse;
  if (FState = OwingResponse) and Emit(VsockResponse) then
    FState := Established;
  if (FState = Established) and not (SendData and SendShutdown) then
    Exit(False);
  if (FState = Established) and not SendCredit then
    Exit(False);
  if (FState = OwingReset) and Emit(VsockReset) then
    Conclude(Ended, -ECONNRESET);
  Result := not (FState in [OwingRequest, OwingResponse, OwingReset]);
end;

{ How long the peer may keep us waiting. A reader may be as slow as it likes while our user still cares. }
function TVsockConnection.UserTimeout: TDuration;
begin
  if FState in [OwingRequest, AwaitingResponse] then
    Result := ConnectTimeout
  else if FPeerIsDeaf then
    Result := DeafPeerTimeout
  else if StreamReleased in Flags then
    Result := LingerTimeout
  else
    Result := Never;
end;

procedure TVsockConnection.KeepWaiting(Now: TInstant);
var
  Interval: TDuration;
begin
  if not FWaiting then
    FWaitingSince := Now
  else if FTimer.Running then
    Exit;
  FWaiting := True;
  Interval := Now - FWaitingSince + FirstCreditProbe;
  if FShutdownSent = BothWays then
    Interval := Now - FWaitingSince + FirstCloseProbe;
  if Interval > LongestProbeInterval then
    Interval := LongestProbeInterval;
  FShared^.Timers.Start(FTimer, Now + Interval);
end;

procedure TVsockConnection.Advance(Now: TInstant);
begin
  if (StreamReleased in Flags) and (Available > 0) then
    Consume(Available);
  if (StreamReleased in Flags) and not FLingering then
  begin
    FLingering := True;
    FWaiting := False;
  end;
  if FState < OwingReset then
    if AbortRequested in Flags then
      Conclude(OwingReset, -ECONNRESET)
    else if FWaiting and (Now - FWaitingSince >= UserTimeout) then
      Conclude(OwingReset, -ETIMEDOUT);
  if not SendOwed or (FState = AwaitingResponse)
    or ((FState = Established) and ((Pending > 0) or (FShutdownSent = BothWays))) then
    KeepWaiting(Now)
  else
  begin
    FWaiting := False;
    FShared^.Timers.Cancel(FTimer);
  end;
  FShouldAsk := False;
end;

function TVsockConnection.CanBeFreed: Boolean;
begin
  Result := (FState = Ended) and (Flags * [StreamReleased, InOutputQueue] = [StreamReleased]);
end;

end.
