{ Where streams come from: listening on a port, over every transport present, and connecting. }
unit Kernel.Net.Transports;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Net.Addresses, Kernel.Net.Listeners, Kernel.Net.Streams;

type
  TConnector = function(const Remote: TEndpoint; LocalPort: Word; out Stream: PStream): TResult;
  TLingeringCounter = function(Core: Integer): SizeInt;
  TStreamLister = procedure(Visit: TStreamVisitor);

{ Listens on this core, for which StreamPorts.Reserve has reserved the port. Nil if there is no memory. }
function OpenListener(Address: TIpAddress; Port: Word; Backlog: Integer): PListener;
{ Also releases this core's share of the port. Accepted connections live on, and the others are reset. }
procedure CloseListener(Listener: PListener);
{ Starts a connection from this core; it later gains StreamConnected or a Failure. Bytes may be sent at once.
  LocalPort is 0, or a port reserved for this core. }
function ConnectStream(const Remote: TEndpoint; LocalPort: Word; out Stream: PStream): TResult;
{ The closed streams of a core that still have something to deliver. Any core may ask. }
function LingeringStreamsOn(Core: Integer): SizeInt;
{ Those of this core. }
procedure VisitAllStreams(Visit: TStreamVisitor);

{ For transports. }
procedure RegisterTransport(Family: TAddressFamily; Connect: TConnector; CountLingering: TLingeringCounter;
  List: TStreamLister);
function ListenersOn(Core: Integer): PListenerTable;

implementation

uses
  Kernel.Base.Cores, Kernel.Mem.Objects, Kernel.Net.Ports;

var
  Connectors: array[TAddressFamily] of TConnector;
  LingeringCounters: array[TAddressFamily] of TLingeringCounter;
  Listers: array[TAddressFamily] of TStreamLister;
  { Written so rarely that the cores may share cache lines. }
  Listeners: array[0..MaxCores - 1] of TListenerTable;

function OpenListener(Address: TIpAddress; Port: Word; Backlog: Integer): PListener;
begin
  Result := AllocateObject(SizeOf(TListener));
  if Result = nil then
    Exit;
  Result^.Address := Address;
  Result^.Port := Port;
  Result^.Backlog := Backlog;
  Listeners[CoreIndex].Add(Result);
  if not IsLoopback(Address) then
    StreamPorts.Serve(Port);
end;

procedure CloseListener(Listener: PListener);
begin
  Listeners[CoreIndex].Remove(Listener);
  Listener^.AbortAll;
  StreamPorts.Release(Listener^.Port, CoreMask(CoreIndex));
  FreeObject(Listener);
end;

function ConnectStream(const Remote: TEndpoint; LocalPort: Word; out Stream: PStream): TResult;
begin
  Stream := nil;
  if not Assigned(Connectors[Remote.Family]) then
    Exit(-ENETUNREACH);
  Result := Connectors[Remote.Family](Remote, LocalPort, Stream);
end;

procedure RegisterTransport(Family: TAddressFamily; Connect: TConnector; CountLingering: TLingeringCounter;
  List: TStreamLister);
begin
  Connectors[Family] := Connect;
  LingeringCounters[Family] := CountLingering;
  Listers[Family] := List;
end;

procedure VisitAllStreams(Visit: TStreamVisitor);
var
  List: TStreamLister;
begin
  for List in Listers do
    if Assigned(List) then
      List(Visit);
end;

function LingeringStreamsOn(Core: Integer): SizeInt;
var
  Family: TAddressFamily;
begin
  Result := 0;
  for Family in TAddressFamily do
    if Assigned(LingeringCounters[Family]) then
      Inc(Result, LingeringCounters[Family](Core));
end;

function ListenersOn(Core: Integer): PListenerTable;
begin
  Result := @Listeners[Core];
end;

end.
