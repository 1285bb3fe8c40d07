{ The vsock connections of one core. It takes packets and the time, leaves packets in Output, and
  touches no hardware. }
unit Kernel.Net.Vsock.Stack;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Time, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets, Kernel.Net.Listeners,
  Kernel.Net.Streams, Kernel.Net.Vsock.Connections, Kernel.Net.Vsock.Table;

type
  TVsockStack = record
  strict private
    FShared: TVsockContext;
    FCid: TContextId;
    FListeners: PListenerTable;
    FCore, FCoreCount: Integer;
    FConnectionsOpened: QWord;
    function Accept(Request: PPacket): Boolean;
    procedure Refuse(Packet: PPacket);
  public
    { On zeroed memory, which must not move. False if there is no memory. }
    function Init(Cid: TContextId; Core, CoreCount: Integer; Listeners: PListenerTable): Boolean;
    function Connect(const Remote: TEndpoint; out Stream: PStream): TResult;
    { Takes over a packet that has passed CheckVsockPacket. }
    procedure Receive(Packet: PPacket);
    { Sends what the packets, the users and the time call for. True if there was anything to look at. }
    function Advance(Now: TInstant): Boolean;
    function HasWork: Boolean;
    function NextDeadline: TInstant;
    { The next packet for the device, or nil. }
    function TakeOutput: PPacket;
    procedure VisitAll(Visit: TStreamVisitor);
    { Ends all connections without a word to their peers, and takes a new address. Listeners stay. }
    procedure Reset(Cid: TContextId);
    property LingeringCount: SizeInt read FShared.OutputQueue.LingeringCount;
  end;

implementation

uses
  Kernel.Mem.Objects, Kernel.Mem.Pressure, Kernel.Net.EphemeralPorts, Kernel.Net.Vsock.Wire;

function TVsockStack.Init(Cid: TContextId; Core, CoreCount: Integer; Listeners: PListenerTable): Boolean;
begin
  FCid := Cid;
  FListeners := Listeners;
  FCore := Core;
  FCoreCount := CoreCount;
  Result := FShared.Table.Init(CoreCount);
end;

function TVsockStack.Connect(const Remote: TEndpoint; out Stream: PStream): TResult;
var
  Connection: PVsockConnection;
  Key: TVsockKey;

  function IsFree(Port: DWord): Boolean;
  begin
    Key.LocalPort := Port;
    Result := FShared.Table.Find(Key) = nil;
  end;

begin
  Connection := nil;
  if not MemoryIsShort then
    Connection := AllocateObject(SizeOf(TVsockConnection));
  Stream := Connection;
  if Connection = nil then
    Exit(-ENOBUFS);
  Key.RemoteCid := Remote.Cid;
  Key.RemotePort := Remote.Port;
  { Memory ends long before the ports do. }
  Key.LocalPort := ChooseEphemeralPort(VsockFamily, DWord(FConnectionsOpened), @IsFree, FCore, FCoreCount);
  Inc(FConnectionsOpened);
  Connection^.Open(@FShared, FCid, Key, nil);
  Result := Success;
end;

function TVsockStack.Accept(Request: PPacket): Boolean;
var
  Listener: PListener;
  Connection: PVsockConnection;
begin
  Listener := FListeners^.Find(VsockEndpoint(FCid, HeaderOf(Request)^.TargetPort));
  if (Listener = nil) or Listener^.Refusing or not Listener^.HasRoom or not Listener^.MayTakeMemory then
    Exit(False);
  Connection := AllocateObject(SizeOf(TVsockConnection));
  if Connection = nil then
    Exit(False);
  Connection^.Open(@FShared, FCid, IncomingKey(HeaderOf(Request)^), HeaderOf(Request));
  FreePacket(Request);
  Listener^.Offer(Connection);
  Result := True;
end;

{ The packet becomes its own answer, so a refusal needs no memory. }
procedure TVsockStack.Refuse(Packet: PPacket);
var
  Received: TVsockHeader;
  Answer: PVsockHeader;
begin
  Answer := HeaderOf(Packet);
  Received := Answer^;
  Answer^ := Default(TVsockHeader);
  Answer^.SourceCid := Received.TargetCid;
  Answer^.TargetCid := Received.SourceCid;
  Answer^.SourcePort := Received.TargetPort;
  Answer^.TargetPort := Received.SourcePort;
  Answer^.SocketType := Received.SocketType;
  Answer^.OperationCode := Ord(VsockReset);
  Packet^.Length := SizeOf(TVsockHeader);
  FShared.Output.Add(Packet);
end;

procedure TVsockStack.Receive(Packet: PPacket);
var
  Header: PVsockHeader;
  Connection: PVsockConnection;
begin
  Header := HeaderOf(Packet);
  Connection := nil;
  if Header^.SocketType = StreamSocket then
    Connection := FShared.Table.Find(IncomingKey(Header^));
  if Connection <> nil then
    Connection^.Receive(Packet)
  else if Header^.Operation = VsockReset then
    FreePacket(Packet)
  else if (Header^.SocketType <> StreamSocket) or (Header^.Operation <> VsockRequest) or not Accept(Packet) then
    Refuse(Packet);
end;

function TVsockStack.Advance(Now: TInstant): Boolean;
var
  Connection: PVsockConnection;
begin
  FShared.Timers.RunDue(Now);
  Result := FShared.OutputQueue.First <> nil;
  while FShared.OutputQueue.First <> nil do
  begin
    Connection := PVsockConnection(FShared.OutputQueue.Take);
    Connection^.Advance(Now);
    if Connection^.CanBeFreed then
    begin
      Connection^.Settle;
      FreeObject(Connection);
    end;
  end;
end;

procedure TVsockStack.VisitAll(Visit: TStreamVisitor);
begin
  FShared.Table.VisitAll(TOwnerVisitor(Visit));
end;

procedure Sever(Connection: Pointer);
begin
  PVsockConnection(Connection)^.Sever;
end;

procedure TVsockStack.Reset(Cid: TContextId);
begin
  FCid := Cid;
  FShared.Output.Clear;
  FShared.Table.VisitAll(@Sever);
end;

function TVsockStack.HasWork: Boolean;
begin
  Result := (FShared.OutputQueue.First <> nil) or (FShared.Output.First <> nil);
end;

function TVsockStack.NextDeadline: TInstant;
begin
  Result := FShared.Timers.NextDeadline;
end;

function TVsockStack.TakeOutput: PPacket;
begin
  if FShared.Output.First = nil then
    Exit(nil);
  Result := FShared.Output.Take;
end;

end.
