{ What TCP and UDP sockets share. A socket belongs to the core that made it, but any thread may use it: each step
  that touches the network runs on the owner and never waits, and between steps the caller waits on its own core. }
unit Kernel.Sockets.Base;

{$include kernel.inc}

interface

uses
  Kernel.Fs.OpenFiles, Kernel.Fs.Outcomes, Kernel.Net.Addresses, Kernel.Net.Ports, Kernel.Time;

const
  { Further outcomes, which are also Linux's error numbers. }
  NotASocket = -88;
  AddressRequired = -89;
  MessageTooLong = -90;
  UnknownOption = -92;
  UnsupportedProtocol = -93;
  UnsupportedOperation = -95;
  UnsupportedFamily = -97;
  AddressInUse = -98;
  AddressNotAvailable = -99;
  NoNetwork = -101;
  ResetByPeer = -104;
  NoBuffers = -105;
  AlreadyConnected = -106;
  NotConnected = -107;
  PeerTimedOut = -110;
  RefusedByPeer = -111;
  NoRouteToHost = -113;
  AlreadyConnecting = -114;
  ConnectInProgress = -115;

  NetOutcomes: array[TNetError] of ShortInt = (Done, RefusedByPeer, ResetByPeer, PeerTimedOut, NoRouteToHost,
    NoNetwork, AddressInUse, AddressNotAvailable, NoBuffers, MessageTooLong);

type
  TTransferOption = (DontWait, OnlyPeek, WaitForAll, GiveFullLength);
  TTransferOptions = set of TTransferOption;

  TDirection = (Receiving, Sending);
  TDirections = set of TDirection;

  TSocketSwitch = (KeepsAlive, ResetsOnClose, ReusesAddress, Broadcasts);

  PEndpoint = ^TEndpoint;
  TSocketStep = function: TOutcome is nested;

  PSocket = ^TSocket;
  TSocket = object(TOpenFile)
  strict private
    FReadiness: TReadiness;
    FCore: Integer;
  protected
    FPorts: ^TPortTable;
    { The socket holds the reservation of Local's port. }
    FBound: Boolean;
    FShut: TDirections;
    function OnOwner(Step: TSocketStep): TOutcome;
    { Repeats the step for as long as it gives WouldBlock and the caller may wait. }
    function Persist(Step: TSocketStep; Direction: TDirection; Options: TTransferOptions): TOutcome;
    { The following run on the owner. }
    function Reserve(const Endpoint: TEndpoint): TOutcome;
    procedure ReleasePort;
    function Measure: TReadiness; virtual; abstract;
    function BindHere(const Endpoint: TEndpoint): TOutcome; virtual;
    function TakeErrorHere: TOutcome; virtual; abstract;
  public
    { Remote's port is 0 while there is no peer. }
    Local, Remote: TEndpoint;
    { 0 is no limit. }
    Timeouts: array[TDirection] of TDuration;
    Switches: set of TSocketSwitch;
    constructor Init(var Ports: TPortTable);
    { On the owner: lets all cores see the present readiness. }
    procedure Publish;
    { Publishes after a change from another core, such as one of the switches. }
    procedure Refresh;
    function IsStream: Boolean;
    function Readiness: TReadiness; virtual;
    function Read(Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function Write(Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function Bind(const Endpoint: TEndpoint): TOutcome;
    function Connect(const Peer: TEndpoint): TOutcome; virtual; abstract;
    { Target may be nil. }
    function Send(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; Target: PEndpoint): TOutcome;
      virtual; abstract;
    function Receive(Buffer: PByte; Count: SizeInt; Options: TTransferOptions; out Sender: TEndpoint): TOutcome;
      virtual; abstract;
    function Shutdown(Directions: TDirections): TOutcome; virtual; abstract;
    { The failure that has not been reported yet, or Done. }
    function TakeError: TOutcome;
  end;

{ The observer of a socket's stream, listener or mailbox. }
procedure PublishSocket(Context: Pointer);

implementation

uses
  Kernel.Arch.Clock, Kernel.Cores, Kernel.Net.Configuration, Kernel.Sched.Messages, Kernel.Sched.Threads,
  Kernel.Sched.Waiting, Kernel.Sockets.Routes;

type
  TErrand = record
    Message: TMessage;
    Socket: PSocket;
    Step: TSocketStep;
    Outcome: TOutcome;
    Root: QWord;
    Finished: LongInt;
  end;

constructor TSocket.Init(var Ports: TPortTable);
begin
  inherited Init(SocketFile, [ForReading, ForWriting]);
  FCore := CoreIndex;
  FPorts := @Ports;
  Publish;
end;

procedure TSocket.Publish;
var
  Former: TReadiness;
begin
  Former := FReadiness;
  FReadiness := Measure;
  if not (FReadiness <= Former) then
    NotifyChange;
end;

procedure PublishSocket(Context: Pointer);
begin
  PSocket(Context)^.Publish;
end;

procedure TakeStep(Errand: Pointer);
begin
  TErrand(Errand^).Outcome := TErrand(Errand^).Step();
end;

procedure RunErrand(Message: PMessage);
var
  Errand: ^TErrand absolute Message;
begin
  RunOnRoot(Errand^.Root, @TakeStep, Errand);
  Errand^.Socket^.Publish;
  Errand^.Finished := 1;
  WakeWaiters(Errand^.Finished);
end;

function TSocket.OnOwner(Step: TSocketStep): TOutcome;
var
  Errand: TErrand;
begin
  if FCore = CoreIndex then
  begin
    Result := Step();
    Publish;
    Exit;
  end;
  Errand.Message.Handler := @RunErrand;
  Errand.Socket := @Self;
  Errand.Step := Step;
  Errand.Root := CurrentThread^.Root;
  Errand.Finished := 0;
  Post(FCore, @Errand.Message);
  while Errand.Finished = 0 do
    WaitWhileEqual(Errand.Finished, 0);
  ReclaimRoot;
  Result := Errand.Outcome;
end;

function TSocket.Persist(Step: TSocketStep; Direction: TDirection; Options: TTransferOptions): TOutcome;
const
  Wanted: array[TDirection] of TReadiness = ([Readable], [Writable]);
var
  Deadline: TInstant;
begin
  Result := OnOwner(Step);
  if Result <> WouldBlock then
    Exit;
  { A caller that tries again at once must not keep the network from running. }
  if (NonBlocking in Modes) or (DontWait in Options) then
  begin
    YieldThread;
    Exit;
  end;
  Deadline := Never;
  if Timeouts[Direction] > 0 then
    Deadline := MonotonicNow + Timeouts[Direction];
  while (Result = WouldBlock) and WaitFor(Wanted[Direction], Deadline) do
    Result := OnOwner(Step);
end;

function TSocket.Reserve(const Endpoint: TEndpoint): TOutcome;
var
  Port: Word;
begin
  Port := Endpoint.Port;
  Result := NetOutcomes[FPorts^.Reserve(Port, CoreMask(FCore))];
  FBound := Result = Done;
  if FBound then
    Local := IpEndpoint(Endpoint.Address, Port);
end;

procedure TSocket.ReleasePort;
begin
  if FBound then
    FPorts^.Release(Local.Port, CoreMask(FCore));
  FBound := False;
end;

function TSocket.BindHere(const Endpoint: TEndpoint): TOutcome;
begin
  Result := Reserve(Endpoint);
end;

function TSocket.Bind(const Endpoint: TEndpoint): TOutcome;

  function Step: TOutcome;
  begin
    if Local.Port <> 0 then
      Exit(InvalidArgument);
    Result := BindHere(Endpoint);
  end;

begin
  if (Endpoint.Address <> AnyAddress) and not IsLoopback(Endpoint.Address) then
  begin
    WaitForAddress;
    if Endpoint.Address <> NetSettings.Address then
      Exit(AddressNotAvailable);
  end;
  Result := OnOwner(@Step);
end;

procedure TSocket.Refresh;

  function Nothing: TOutcome;
  begin
    Result := Done;
  end;

begin
  OnOwner(@Nothing);
end;

function TSocket.TakeError: TOutcome;

  function Step: TOutcome;
  begin
    Result := TakeErrorHere;
  end;

begin
  Result := OnOwner(@Step);
end;

function TSocket.IsStream: Boolean;
begin
  Result := FPorts = @StreamPorts;
end;

function TSocket.Readiness: TReadiness;
begin
  Result := FReadiness;
end;

function TSocket.Read(Buffer: PByte; Count: SizeInt): TOutcome;
var
  Sender: TEndpoint;
begin
  Result := Receive(Buffer, Count, [], Sender);
end;

function TSocket.Write(Buffer: PByte; Count: SizeInt): TOutcome;
begin
  Result := Send(Buffer, Count, [], nil);
end;

end.
