{ Services: a class whose methods handle the events of connections, with one instance and one event loop on
  each core. A handler may wait; other connections are served meanwhile. }
unit Anoa.Service;

{$include anoa.inc}

interface

uses
  Rtl.Service.Checks;

type
  EServiceError = Rtl.Service.Checks.EServiceError;

  TCoreSet = set of 0..63;

const
  AllCores = [Low(TCoreSet)..High(TCoreSet)];

type
  { Belongs to its core, and is valid until OnClose returns. A program neither creates nor frees it. }
  TConnection = class sealed
  strict private
    function GetTimeoutMs: Integer;
    procedure SetTimeoutMs(Value: Integer);
    function GetKeepOpen: Boolean;
    procedure SetKeepOpen(Value: Boolean);
    function GetBusy: Boolean;
    procedure SetBusy(Value: Boolean);
    function GetData: TObject;
    procedure SetData(Value: TObject);
  public
    procedure FreeInstance; override;
    { The number of bytes that have arrived and are not read yet. }
    function Available: SizeInt;
    function ReadAll: string;
    { Copies up to Count bytes and returns their number. }
    function Read(out Buffer; Count: SizeInt): SizeInt;
    { Takes a line that ends in LF or CRLF, if a whole one is there. A longer one than Limit raises EServiceError. }
    function ReadLine(out Line: string; Limit: SizeInt = 65536): Boolean;
    { Shows the first Count unread bytes where they lie, until the next read or wait. Count may be less than
      Available; pieces are joined only as far as AtLeast needs. }
    function Peek(out Count: SizeInt; AtLeast: SizeInt = 1): PChar;
    { Drops unread bytes. }
    procedure Consume(Count: SizeInt);
    { Never waits, and ignores a closed peer. Short of memory, it resets the connection and raises EOutOfMemory. }
    procedure Write(const Text: RawByteString); overload;
    procedure Write(const Buffer; Count: SizeInt); overload;
    { The number of bytes written that the peer has not taken yet. }
    function Pending: SizeInt;
    { Sends what is pending, then closes. OnClose is the only event that follows. }
    procedure Close;
    { Resets the connection, dropping what is pending. }
    procedure Abort;
    { False once either side has closed or reset it. A peer that has only finished sending is still connected. }
    function Connected: Boolean;
    function PeerFinished: Boolean;
    function RemoteAddress: string;
    function RemotePort: Cardinal;
    { OnTimeout comes after so long without traffic or a handler. 0, the default, is never. }
    property TimeoutMs: Integer read GetTimeoutMs write SetTimeoutMs;
    { Stay open when the peer has finished sending; OnReceive is then called once more, to say so. }
    property KeepOpen: Boolean read GetKeepOpen write SetKeepOpen;
    { Set it while a request is half read or half answered between events, so that a stop waits for it. }
    property Busy: Boolean read GetBusy write SetBusy;
    { Freed after OnClose, or when it is replaced. }
    property Data: TObject read GetData write SetData;
  end;

  TMicroservice = class
  private
    FHost: Pointer;
    FSettings: TObject;
    class function Ports: Pointer; virtual;
    { Before the constructor, and when all instances have started. }
    procedure BindPort(Port: Word); virtual;
    procedure ServePort(Port: Word); virtual;
    function GetConnectionCount: Integer;
    function GetMaxConnections: Integer;
    procedure SetMaxConnections(Value: Integer);
  public
    constructor Create; virtual;
    { Comes on the instance's core, before any connection. }
    procedure OnStart; virtual;
    procedure OnAccept(Connection: TConnection); virtual;
    { Bytes have arrived. What the handler leaves stays; if it read some and left some, it is called again. }
    procedure OnReceive(Connection: TConnection); virtual;
    { The peer has taken bytes, and there is room for more. }
    procedure OnWritable(Connection: TConnection); virtual;
    { Closes the connection, unless overridden. }
    procedure OnTimeout(Connection: TConnection); virtual;
    procedure OnClose(Connection: TConnection); virtual;
    { Comes after the last OnClose. }
    procedure OnStop; virtual;
    { Waits until a connection to an IPv4 address or to 'vsock:CID' is open, or raises EServiceError. Its events,
      from OnReceive to OnClose, come to this instance. }
    function Connect(const Address: string; Port: Word; TimeoutMs: Integer = 10000): TConnection;
    { In the constructor or OnStart: each connection's handlers get a copy of the program as it is when the port
      opens, which is thrown away after OnClose. A handler that runs for longer than the limit is ended. }
    procedure IsolateConnections(TimeLimitMs: Integer = 10000);
    { What StartService was given. All instances share it, and none owns it. }
    property Settings: TObject read FSettings;
    property ConnectionCount: Integer read GetConnectionCount;
    { Of this instance; a client beyond it is reset at once. }
    property MaxConnections: Integer read GetMaxConnections write SetMaxConnections;
  end;

  TDatagram = record
  private
    FInbox: Pointer;
    FData: string;
    FAddress: Cardinal;
    FPort: Word;
  public
    function RemoteAddress: string;
    { Sends a datagram to where this one came from. }
    procedure Reply(const Data: RawByteString);
    property Data: string read FData;
    property RemotePort: Word read FPort;
  end;

  { A service whose port is a UDP port. With port 0 it gets a free one. }
  TDatagramService = class(TMicroservice)
  private
    FInbox: Pointer;
    class function Ports: Pointer; override;
    procedure BindPort(Port: Word); override;
    procedure ServePort(Port: Word); override;
  public
    { While it waits, it may be called for other datagrams. }
    procedure OnDatagram(const Datagram: TDatagram); virtual;
    { From the service's port. As on the wire, a datagram may be lost without an error. }
    procedure Send(const Address: string; Port: Word; const Data: RawByteString);
  end;

  TMicroserviceClass = class of TMicroservice;

  { Reaches the instances of a service. It needs no freeing. }
  TService = record
  private
    FCores: TCoreSet;
    FInstances: array[0..High(TCoreSet)] of TMicroservice;
    function GetInstance(Core: Integer): TMicroservice;
  public
    { The instance of the caller's core. }
    function Local: TMicroservice;
    property Cores: TCoreSet read FCores;
    { Nil for a core that the service does not run on. }
    property Instances[Core: Integer]: TMicroservice read GetInstance; default;
  end;

  TTimerProcedure = procedure;
  TTimerMethod = procedure of object;

  { Calls a handler from the event loop of the core that made it. The handler may wait, and never overlaps itself. }
  TServiceTimer = class sealed
  strict private
    FTimer: Pointer;
  public
    constructor Create(Handler: TTimerMethod); overload;
    constructor Create(Handler: TTimerProcedure); overload;
    destructor Destroy; override;
    procedure After(DelayMs: Integer);
    procedure Every(IntervalMs: Integer);
    procedure Cancel;
  end;

{ Returns when every instance has run OnStart and the port is open. TCP port 0 opens none. }
function StartService(ServiceClass: TMicroserviceClass; Port: Word): TService; overload;
function StartService(ServiceClass: TMicroserviceClass; Port: Word; const Cores: TCoreSet;
  Settings: TObject = nil): TService; overload;

{ Asks all services to stop, as the host does. }
procedure RequestShutdown;
function ShutdownRequested: Boolean;
{ Returns when a stop was asked for and the services have drained. }
procedure WaitForShutdown;

implementation

uses
  SysUtils, Anoa.Cores, Kernel.Base.Errno, Kernel.Base.Time, Kernel.Boot.Shutdown, Kernel.Event.Connections,
  Kernel.Event.Inboxes, Kernel.Event.Instances, Kernel.Event.Reactor, Kernel.Event.Timers, Kernel.Net.Addresses,
  Kernel.Net.Buffer.Packets, Kernel.Net.Ports, Kernel.Net.Streams, Kernel.Net.Udp.Mailboxes, Kernel.Process,
  Kernel.Sched.Threads, Rtl.Endpoints, Rtl.Service.Input, Rtl.Service.Sandboxes, Rtl.Service.Stop, Rtl.Service.Workers;

{$warn 5024 off: the default handlers ignore their arguments}

{$include anoa.service.connection.inc}
{$include anoa.service.dispatch.inc}
{$include anoa.service.instances.inc}
{$include anoa.service.datagrams.inc}
{$include anoa.service.timer.inc}

procedure RequestShutdown;
begin
  RequestStop;
end;

function ShutdownRequested: Boolean;
begin
  Result := StopRequested;
end;

procedure WaitForShutdown;
begin
  SuperviseStop;
  WaitUntilStopped;
end;

end.
