{ Part of Anoa.Service: TMicroservice's defaults, and how a service is started on its cores. }

constructor TMicroservice.Create;
begin
  inherited Create;
end;

procedure TMicroservice.OnStart;
begin
end;

procedure TMicroservice.OnAccept(Connection: TConnection);
begin
end;

procedure TMicroservice.OnReceive(Connection: TConnection);
begin
  Connection.Consume(Connection.Available);
end;

procedure TMicroservice.OnWritable(Connection: TConnection);
begin
end;

procedure TMicroservice.OnTimeout(Connection: TConnection);
begin
  Connection.Close;
end;

procedure TMicroservice.OnClose(Connection: TConnection);
begin
end;

procedure TMicroservice.OnStop;
begin
end;

class function TMicroservice.Ports: Pointer;
begin
  Result := @StreamPorts;
end;

procedure TMicroservice.BindPort(Port: Word);
begin
end;

procedure TMicroservice.ServePort(Port: Word);
begin
  if (Port <> 0) and not Listen(FHost, Port) then
    OutOfMemoryError;
end;

function StartedHost(Instance: TMicroservice): PInstance;
begin
  Result := Instance.FHost;
  if Result = nil then
    raise EServiceError.CreateFmt('This %s was not made by StartService', [Instance.ClassName]);
end;

function LocalHost(Instance: TMicroservice): PInstance;
begin
  Result := StartedHost(Instance);
  if Result^.Core <> CurrentCore then
    RaiseWrongCore('service instance', Result^.Core);
end;

function ToEndpoint(const Address: string; Port: Word): TEndpoint;
begin
  if not ParseEndpoint(Address, Port, Result) then
    raise EServiceError.CreateFmt('"%s" is not an IPv4 address; the unit netdb looks up names', [Address]);
end;

function TMicroservice.GetConnectionCount: Integer;
begin
  Result := StartedHost(Self)^.SessionCount;
end;

function TMicroservice.GetMaxConnections: Integer;
begin
  Result := StartedHost(Self)^.SessionLimit;
end;

procedure TMicroservice.SetMaxConnections(Value: Integer);
begin
  if Value < 1 then
    RaiseOutOfRange('MaxConnections', Value, 1, MaxInt);
  StartedHost(Self)^.SessionLimit := Value;
end;

function TMicroservice.Connect(const Address: string; Port: Word; TimeoutMs: Integer): TConnection;
var
  Session: PSession;
  Error: TNetError;
begin
  Forbid('Connect');
  Error := Dial(LocalHost(Self), ToEndpoint(Address, Port), DeadlineAfter(TimeoutMs), Session);
  if Error <> NoNetError then
    raise EServiceError.CreateFmt('Cannot connect to %s:%d: %s', [Address, Port, NetErrorText(Error)]);
  Result := TConnection(Session);
end;

procedure TMicroservice.IsolateConnections(TimeLimitMs: Integer);
begin
  if Ports <> @StreamPorts then
    raise EServiceError.Create('A datagram service cannot be isolated');
  Isolate(LocalHost(Self), TimeLimitMs);
end;

function TService.GetInstance(Core: Integer): TMicroservice;
begin
  Result := nil;
  if (Core >= Low(FInstances)) and (Core <= High(FInstances)) then
    Result := FInstances[Core];
end;

function TService.Local: TMicroservice;
begin
  Result := FInstances[CurrentCore];
end;

type
  PLaunch = ^TLaunch;
  TLaunch = record
    ServiceClass: TMicroserviceClass;
    Settings: TObject;
    Port: Word;
    Service: ^TService;
  end;

{ The instance is made in two steps, so that its constructor can already use the settings and the host. }
procedure StartInstance(Argument: Pointer);
var
  Launch: PLaunch absolute Argument;
  Instance: TMicroservice;
  Host: PInstance;
begin
  Instance := TMicroservice(Launch^.ServiceClass.NewInstance);
  Host := NewServiceInstance;
  if Host = nil then
    OutOfMemoryError;
  Instance.FHost := Host;
  Instance.FSettings := Launch^.Settings;
  AttachInstance(Host, Instance);
  try
    Instance.BindPort(Launch^.Port);
    Instance.Create;
    Instance.OnStart;
  except
    Host^.State := InstanceFailed;
    raise;
  end;
  Host^.State := InstanceRunning;
  Launch^.Service^.FInstances[CurrentCore] := Instance;
end;

procedure PrepareOpening(const Service: TService);
var
  Core: Integer;
  Host: PInstance;
  Shared: Pointer = nil;
begin
  for Core in Service.FCores do
  begin
    Host := Service.FInstances[Core].FHost;
    if Assigned(Host^.BeforeOpening) then
      Host^.BeforeOpening(Host, Shared);
  end;
end;

procedure OpenPort(Argument: Pointer);
var
  Launch: PLaunch absolute Argument;
begin
  Launch^.Service^.Local.ServePort(Launch^.Port);
end;

function PresentCores(const Cores: TCoreSet): TCoreSet;
begin
  Result := Cores * [0..CoreCount - 1];
  if (Result = []) or ((Result <> Cores) and (Cores <> AllCores)) then
    raise EServiceError.CreateFmt('A service needs one or more of the cores 0 to %d, and no others', [CoreCount - 1]);
end;

function ReservePort(var Table: TPortTable; var Port: Word; const Cores: TCoreSet): TCoreMask;
var
  Core: Integer;
  Error: TNetError;
begin
  Result := 0;
  if (Port = 0) and (@Table = @StreamPorts) then
    Exit;
  for Core in Cores do
    Result := Result or CoreMask(Core);
  Error := Table.Reserve(Port, Result);
  if Error <> NoNetError then
    raise EServiceError.CreateFmt('Cannot listen on port %d: %s', [Port, NetErrorText(Error)]);
end;

function StartService(ServiceClass: TMicroserviceClass; Port: Word): TService;
begin
  Result := StartService(ServiceClass, Port, AllCores);
end;

function StartService(ServiceClass: TMicroserviceClass; Port: Word; const Cores: TCoreSet;
  Settings: TObject): TService;
var
  Launch: TLaunch;
  Reserved: TCoreMask;
  Core: Integer;
begin
  Forbid('StartService');
  Result := Default(TService);
  Result.FCores := PresentCores(Cores);
  Launch.ServiceClass := ServiceClass;
  Launch.Settings := Settings;
  Launch.Port := Port;
  Launch.Service := @Result;
  SuperviseStop;
  Reserved := ReservePort(TPortTable(ServiceClass.Ports^), Launch.Port, Result.FCores);
  try
    for Core in Result.FCores do
      CallOn(Core, @StartInstance, @Launch);
    PrepareOpening(Result);
  except
    TPortTable(ServiceClass.Ports^).Release(Launch.Port, Reserved);
    raise;
  end;
  { The main thread's core comes last, so the program has its handle before that core serves. }
  for Core := CoreCount - 1 downto 0 do
    if Core in Result.FCores then
      CallOn(Core, @OpenPort, @Launch);
end;
