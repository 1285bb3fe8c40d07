{ Which core a vsock packet belongs to. The device has one queue, and its core steers for all.

  A hash would not do: the cores of a port change while its connections live on. So each accepted request
  leaves a route, which lasts until the reset that ends every connection passes by, in either direction. }
unit Kernel.Net.Vsock.Routes;

{$include kernel.inc}

interface

uses
  Kernel.Net.Vsock.Table, Kernel.Net.Vsock.Wire;

type
  { The core that should get a new connection, or a negative number. }
  TCoreChooser = function(Port: Word; FlowHash: DWord): Integer;

  TVsockRoutes = record
  strict private
    FTable: TVsockTable;
    FChoose: TCoreChooser;
    FCoreCount: Integer;
    procedure Forget(const Key: TVsockKey);
  public
    { False if there is no memory. }
    function Init(CoreCount: Integer; Choose: TCoreChooser): Boolean;
    { The core for a received packet. One that nobody wants goes to core 0, to be refused; a request for which
      no route can be stored is marked as invalid first. }
    function Steer(var Header: TVsockHeader): Integer;
    procedure NoteSent(const Header: TVsockHeader);
    procedure Clear;
  end;

implementation

uses
  Kernel.Mem.Objects, Kernel.Net.Addresses, Kernel.Net.EphemeralPorts;

type
  PRoute = ^TRoute;
  TRoute = record
    Entry: TVsockEntry;
    Core: Integer;
  end;

function TVsockRoutes.Init(CoreCount: Integer; Choose: TCoreChooser): Boolean;
begin
  FCoreCount := CoreCount;
  FChoose := Choose;
  Result := (CoreCount = 1) or FTable.Init(1);
end;

procedure TVsockRoutes.Forget(const Key: TVsockKey);
var
  Route: PRoute;
begin
  Route := FTable.Find(Key);
  if Route = nil then
    Exit;
  FTable.Remove(Route^.Entry);
  FreeObject(Route);
end;

function TVsockRoutes.Steer(var Header: TVsockHeader): Integer;
var
  Key: TVsockKey;
  Route: PRoute;
begin
  if (FCoreCount = 1) or (Header.SocketType <> StreamSocket) then
    Exit(0);
  Key := IncomingKey(Header);
  if Key.LocalPort >= FirstEphemeralPort[VsockFamily] then
    Exit(CoreOfEphemeralPort(Key.LocalPort, FCoreCount));
  Route := FTable.Find(Key);
  if Route <> nil then
  begin
    Result := Route^.Core;
    if Header.Operation = VsockReset then
      Forget(Key);
    Exit;
  end;
  Result := FChoose(Key.LocalPort, Key.Hash);
  if Result < 0 then
    Result := 0;
  if Header.Operation <> VsockRequest then
    Exit;
  Route := AllocateObject(SizeOf(TRoute));
  if Route = nil then
  begin
    Header.OperationCode := Ord(VsockInvalid);
    Exit;
  end;
  Route^.Core := Result;
  Route^.Entry.Key := Key;
  Route^.Entry.Owner := Route;
  FTable.Add(Route^.Entry);
end;

procedure TVsockRoutes.NoteSent(const Header: TVsockHeader);
begin
  if (FCoreCount > 1) and (Header.SocketType = StreamSocket) and (Header.Operation = VsockReset) then
    Forget(OutgoingKey(Header));
end;

procedure TVsockRoutes.Clear;
begin
  if FCoreCount = 1 then
    Exit;
  FTable.VisitAll(@FreeObject);
  FTable.Clear;
end;

end.
