{ A client's TCP connection on the stock Sockets unit, where every step has a deadline. }
unit Services.Sockets;

{$include anoa.inc}

interface

uses
  Sockets, SysUtils, Services.Deadlines;

type
  ESocketFailure = class(Exception);

  TClientSocket = class
  strict private
    function Ready(Events: SmallInt; TimeoutMs: LongInt): Boolean;
  strict protected
    FHandle: LongInt;
    procedure Await(Events: SmallInt);
  public
    Deadline: TDeadline;
    constructor Create;
    destructor Destroy; override;
    procedure Connect(const Host: string; Port: Word); virtual;
    procedure Close; virtual;
    { Open, with nothing to read and no sign that the peer has left. }
    function IsQuiet: Boolean; virtual;
    procedure Send(Data: PChar; Count: SizeInt); virtual;
    { Gives at least one byte. }
    function Receive(Data: PChar; Count: SizeInt): SizeInt; virtual;
  end;

var
  { Nil unless the program uses Anoa.Tls, so that a client links no C of its own accord. }
  TlsSocketClass: class of TClientSocket;

function Resolve(const Host: string): TInAddr;

implementation

uses
  BaseUnix, NetDb;

const
  NoHandle = -1;

procedure Fail(Error: LongInt);
begin
  raise ESocketFailure.Create(SysErrorMessage(Error));
end;

function Resolve(const Host: string): TInAddr;
var
  Entry: THostEntry;
begin
  Result := StrToNetAddr(Host);
  if Result.s_addr <> 0 then
    Exit;
  Entry := Default(THostEntry);
  { The two give the address in different byte orders. }
  if GetHostByName(Host, Entry) then
    Result.s_addr := HToNl(Entry.Addr.s_addr)
  else if ResolveHostByName(Host, Entry) then
    Result := Entry.Addr
  else
    raise ESocketFailure.Create('the name has no address');
end;

constructor TClientSocket.Create;
begin
  FHandle := NoHandle;
end;

destructor TClientSocket.Destroy;
begin
  Close;
  inherited Destroy;
end;

procedure TClientSocket.Close;
begin
  if FHandle <> NoHandle then
    FpClose(FHandle);
  FHandle := NoHandle;
end;

function TClientSocket.Ready(Events: SmallInt; TimeoutMs: LongInt): Boolean;
var
  Watched: TPollFd;
begin
  Watched.fd := FHandle;
  Watched.events := Events;
  Result := FpPoll(@Watched, 1, TimeoutMs) <> 0;
end;

procedure TClientSocket.Await(Events: SmallInt);
begin
  repeat
    if MsUntil(Deadline) = 0 then
      raise ESocketFailure.Create('no answer in time');
  until Ready(Events, MsUntil(Deadline));
end;

function TClientSocket.IsQuiet: Boolean;
begin
  Result := (FHandle <> NoHandle) and not Ready(POLLIN, 0);
end;

procedure TClientSocket.Connect(const Host: string; Port: Word);
var
  Address: TInetSockAddr;
  Error: LongInt;
  Size: TSockLen;
  Enabled: LongInt = 1;
begin
  Close;
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_port := HToNs(Port);
  Address.sin_addr := Resolve(Host);
  FHandle := FpSocket(AF_INET, SOCK_STREAM, 0);
  if FHandle = NoHandle then
    Fail(SocketError);
  FpFcntl(FHandle, F_SetFl, O_NONBLOCK);
  { A wait without a deadline still ends if the peer vanishes, and a NAT remembers the connection meanwhile. }
  FpSetSockOpt(FHandle, SOL_SOCKET, SO_KEEPALIVE, @Enabled, SizeOf(Enabled));
  if (FpConnect(FHandle, @Address, SizeOf(Address)) <> 0) and (SocketError <> ESysEINPROGRESS) then
    Fail(SocketError);
  Await(POLLOUT);
  Error := 0;
  Size := SizeOf(Error);
  FpGetSockOpt(FHandle, SOL_SOCKET, SO_ERROR, @Error, @Size);
  if Error <> 0 then
    Fail(Error);
end;

procedure TClientSocket.Send(Data: PChar; Count: SizeInt);
var
  Sent: SizeInt;
begin
  while Count > 0 do
  begin
    Sent := FpSend(FHandle, Data, Count, MSG_NOSIGNAL);
    if Sent >= 0 then
    begin
      Inc(Data, Sent);
      Dec(Count, Sent);
    end
    else if SocketError = ESysEAGAIN then
      Await(POLLOUT)
    else
      Fail(SocketError);
  end;
end;

function TClientSocket.Receive(Data: PChar; Count: SizeInt): SizeInt;
begin
  repeat
    Await(POLLIN);
    Result := FpRecv(FHandle, Data, Count, 0);
  until (Result >= 0) or (SocketError <> ESysEAGAIN);
  if Result < 0 then
    Fail(SocketError);
  if Result = 0 then
    raise ESocketFailure.Create('the server closed the connection');
end;

end.
