{ Layers, such as TLS, between a port and any service. Each client has two connections: the wire, which only its layer
  sees, and the service's, over a layered stream (Kernel.Event.Layers). A layer runs in the wire's turns and in the main
  process, so it outlasts hand-overs and sandboxes, and a connection without one pays nothing. }
unit Rtl.Service.Layers;

{$include anoa.inc}

interface

uses
  Anoa.Service, Kernel.Event.Layers, Rtl.Service.Connections;

type
  { One for each client, as its wire's Data. An exception that leaves a method is logged, and ends the connection. }
  TStreamLayer = class
  private
    FWire: PConnectionState;
    FSettings: TObject;
    { Until Establish: where a place is reserved for it. }
    FDestination: PInstanceState;
    FStream: PLayeredStream;
    function GetWire: TConnection;
    function Established: PLayeredStream;
    function HasRoomForInput: Boolean;
    procedure MoveInput;
    procedure MoveOutput;
  protected
    { The client has connected. }
    procedure Open; virtual; abstract;
    { Takes a step, such as one record, with what the wire has. False if it needs more bytes; if the peer has
      finished by then, without a DeliverEnd, the service sees a reset. }
    function Decode: Boolean; virtual; abstract;
    { Writes up to MaxLayerPiece of the service's bytes to the wire. It is not called while that is congested. }
    procedure Encode(const Bytes; Count: SizeInt); virtual; abstract;
    { The service has closed, and all is encoded: writes the closing words. }
    procedure Finish; virtual; abstract;

    { The handshake is done, and the service gets OnAccept. }
    procedure Establish;
    { After Establish: give the service bytes, or the peer's orderly end. }
    procedure Deliver(const Bytes; Count: SizeInt);
    procedure DeliverEnd;
    property Wire: TConnection read GetWire;
    property Settings: TObject read FSettings;
  public
    destructor Destroy; override;
  end;

  TStreamLayerClass = class of TStreamLayer;

const
  { The largest record of TLS (RFC 8446, 5.1). }
  MaxLayerPiece = 16 * 1024;

{ Listens on the port for a service that has been started, usually on port 0. A handshake counts against that
  service's MaxConnections. The result is itself a service, under which another layer can be put. }
function StartLayer(LayerClass: TStreamLayerClass; Port: Word; const Service: TService; Settings: TObject = nil;
  HandshakeTimeoutMs: Integer = 10000): TService;

implementation

uses
  SysUtils, Kernel.Base.Sizes, Kernel.Event.Connections, Kernel.Event.Instances, Kernel.Mem.Vm.Access,
  Kernel.Net.Streams, Rtl.Service.Dispatch, Rtl.Service.Errors;

const
  { With so many decoded bytes unread, the rest stays on the wire and closes the peer's window. }
  InputWindow = 64 * KiB;

type
  TLayerSettings = class
    LayerClass: TStreamLayerClass;
    Service: TService;
    Settings: TObject;
    HandshakeTimeoutMs: Integer;
  end;

  { Owns the wires. }
  TWireService = class(TMicroservice)
  private
    FDestination: PInstanceState;
    procedure OpenLayer(Wire: PConnectionState);
  public
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

function TStreamLayer.GetWire: TConnection;
begin
  Result := TConnection(FWire^.Owner);
end;

procedure TStreamLayer.Establish;
begin
  if FStream <> nil then
    RaiseMisuse('A layer calls Establish once');
  FStream := NewLayeredStream(FWire^.Stream^, @FWire^.Source);
  if FStream = nil then
    OutOfMemoryError;
  { From here on the service's connection says when to time out, and when a stop may close it. }
  Wire.SetDeadline(0);
  Wire.Busy := True;
  FDestination^.EndReservation;
  FDestination^.Adopt(FDestination, FStream, [Unannounced]);
end;

function TStreamLayer.Established: PLayeredStream;
begin
  Result := FStream;
  if (Result = nil) or (PeerFinished in Result^.Flags) then
    RaiseMisuse('A layer delivers after Establish, and nothing after DeliverEnd');
end;

procedure TStreamLayer.Deliver(const Bytes; Count: SizeInt);
begin
  if not CanCopyIn(@Bytes, Count) then
    RaiseBadBuffer(@Bytes, Count);
  if Established^.Incoming.Append(@Bytes, Count) <> Count then
    OutOfMemoryError;
  FStream^.Notify;
  { The wire's next turn comes right after the service's, so a reply leaves with this batch. }
  FWire^.Source.Signal;
end;

procedure TStreamLayer.DeliverEnd;
begin
  Include(Established^.Flags, PeerFinished);
  FStream^.Notify;
end;

destructor TStreamLayer.Destroy;
begin
  if FStream <> nil then
    FStream^.Disconnect
  else if FDestination <> nil then
    FDestination^.EndReservation;
  inherited Destroy;
end;

{ Decoding goes on while the wire is congested, as reading does without a layer. But it may write answers of its own,
  so a peer that takes none must not be able to ask for ever more. }
function TStreamLayer.HasRoomForInput: Boolean;
begin
  Result := not (Closing in FWire^.Flags) and (Wire.Pending < 2 * CongestionMark)
    and ((FStream = nil) or (FStream^.Available < InputWindow) and not (PeerFinished in FStream^.Flags));
end;

procedure TStreamLayer.MoveInput;
begin
  while HasRoomForInput and Decode do
    ;
  if Wire.PeerFinished and HasRoomForInput then
    Wire.Abort;
end;

procedure TStreamLayer.MoveOutput;
var
  Piece: array[1..MaxLayerPiece] of Byte;
  Count: SizeInt;
begin
  if AbortRequested in FStream^.Flags then
    Wire.Abort;
  while (FStream^.Pending > 0) and Wire.Connected and not Wire.Congested do
  begin
    Count := Min(FStream^.Pending, SizeOf(Piece));
    FStream^.Outgoing.First^.Gather(0, @Piece, Count);
    FStream^.Delivered(Count);
    Encode(Piece, Count);
  end;
  if (FinishRequested in FStream^.Flags) and (FStream^.Pending = 0) and Wire.Connected then
  begin
    Finish;
    Wire.Close;
  end;
end;

procedure TWireService.OpenLayer(Wire: PConnectionState);
var
  Layer: TStreamLayer;
begin
  Layer := TLayerSettings(Settings).LayerClass.Create;
  Layer.FWire := Wire;
  Layer.FSettings := TLayerSettings(Settings).Settings;
  Layer.Wire.Data := Layer;
  Layer.Wire.KeepOpen := True;
  Layer.Wire.SetDeadline(TLayerSettings(Settings).HandshakeTimeoutMs);
  if FDestination^.Reserve then
  begin
    Layer.FDestination := FDestination;
    Layer.Open;
  end
  else
    Layer.Wire.Abort;
end;

{ A wire's turn. }
procedure ServeWire(Context: Pointer);
var
  Wire: PConnectionState absolute Context;
begin
  if (Wire^.Data = nil) and Wire^.Connected then
    TWireService(PInstanceState(Wire^.Instance)^.Service).OpenLayer(Wire);
  if Wire^.Data <> nil then
  begin
    if TStreamLayer(Wire^.Data).FStream <> nil then
      TStreamLayer(Wire^.Data).MoveOutput;
    TStreamLayer(Wire^.Data).MoveInput;
  end;
  Serve(Wire);
end;

function LocalInstanceOf(Service: TMicroservice): PInstanceState;
begin
  Result := PInstanceState(FirstInstance);
  while Result^.Service <> Service do
    Result := PInstanceState(Result^.Next);
end;

procedure TWireService.OnStart;
begin
  MaxConnections := MaxInt;
  FDestination := LocalInstanceOf(TLayerSettings(Settings).Service.Local);
  LocalInstanceOf(Self)^.Handlers.Handle := @ServeWire;
end;

{ The layer has read what it wants. }
{$push}{$warn 5024 off}
procedure TWireService.OnReceive(Connection: TConnection);
begin
end;
{$pop}

function StartLayer(LayerClass: TStreamLayerClass; Port: Word; const Service: TService; Settings: TObject;
  HandshakeTimeoutMs: Integer): TService;
var
  Shared: TLayerSettings;
begin
  if HandshakeTimeoutMs < 1 then
    RaiseOutOfRange('The timeout of a handshake', HandshakeTimeoutMs, 1, MaxInt);
  Shared := TLayerSettings.Create;
  Shared.LayerClass := LayerClass;
  Shared.Service := Service;
  Shared.Settings := Settings;
  Shared.HandshakeTimeoutMs := HandshakeTimeoutMs;
  Result := StartService(TWireService, Port, Service.Cores, Shared);
end;

end.
