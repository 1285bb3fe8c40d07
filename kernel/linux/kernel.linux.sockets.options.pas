{ setsockopt and getsockopt. }
unit Kernel.Linux.Sockets.Options;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Net.Socket.Base;

const
  SOCK_STREAM = 1;
  SOCK_DGRAM = 2;
  IPPROTO_IP = 0;
  IPPROTO_TCP = 6;
  IPPROTO_UDP = 17;

function SetOption(var Socket: TSocket; Level, Name: LongInt; Source: Pointer; Size: LongInt): TResult;
function GetOption(var Socket: TSocket; Level, Name: LongInt; Target, Length: Pointer): TResult;

implementation

uses
  Kernel.Base.Time, Kernel.Linux.Abi, Kernel.Linux.Sockets.Addresses, Kernel.Mem.Vm.Access, Kernel.Net.Limits,
  Kernel.Net.Socket.Tcp;

const
  SOL_SOCKET = 1;
  SO_REUSEADDR = 2;
  SO_TYPE = 3;
  SO_ERROR = 4;
  SO_BROADCAST = 6;
  SO_SNDBUF = 7;
  SO_RCVBUF = 8;
  SO_KEEPALIVE = 9;
  SO_LINGER = 13;
  SO_RCVTIMEO = 20;
  SO_SNDTIMEO = 21;
  SO_ACCEPTCONN = 30;
  SO_PROTOCOL = 38;
  SO_DOMAIN = 39;

  IP_TOS = 1;
  IP_RECVERR = 11;

  TCP_NODELAY = 1;
  TCP_CORK = 3;
  TCP_KEEPIDLE = 4;
  TCP_KEEPINTVL = 5;
  TCP_KEEPCNT = 6;
  TCP_QUICKACK = 12;
  TCP_USER_TIMEOUT = 18;

type
  TOption = (Unknown, KeepAlive, ReuseAddress, Broadcast, AllErrors, Linger, ReceiveTimeout, SendTimeout,
    KeepIdle, KeepInterval, KeepCount, UserTimeout,
    { These can be set, to no effect. }
    BufferSize, NoDelay, Tuning,
    { These can only be read. }
    PendingError, SocketType, SocketProtocol, SocketDomain, Listening);

  { struct linger }
  TLinger = record
    IsOn, Seconds: LongInt;
  end;

  TOptionValue = record
    case TOption of
      Unknown: (Number: LongInt);
      Linger: (Lingering: TLinger);
      ReceiveTimeout, SendTimeout: (Time: TTimeVal);
  end;

const
  SwitchOf: array[KeepAlive..AllErrors] of TSocketSwitch = (KeepsAlive, ReusesAddress, Broadcasts, HearsAllErrors);
  DirectionOf: array[ReceiveTimeout..SendTimeout] of TDirection = (Receiving, Sending);

function Identify(const Socket: TSocket; Level, Name: LongInt): TOption;
begin
  Result := Unknown;
  if Level = SOL_SOCKET then
    case Name of
      SO_KEEPALIVE: Result := KeepAlive;
      SO_REUSEADDR: Result := ReuseAddress;
      SO_BROADCAST: Result := Broadcast;
      SO_LINGER: Result := Linger;
      SO_RCVTIMEO: Result := ReceiveTimeout;
      SO_SNDTIMEO: Result := SendTimeout;
      SO_SNDBUF, SO_RCVBUF: Result := BufferSize;
      SO_ERROR: Result := PendingError;
      SO_TYPE: Result := SocketType;
      SO_PROTOCOL: Result := SocketProtocol;
      SO_DOMAIN: Result := SocketDomain;
      SO_ACCEPTCONN: Result := Listening;
    end
  else if (Level = IPPROTO_TCP) and (Socket.Protocol = OverTcp) then
    case Name of
      TCP_NODELAY: Result := NoDelay;
      TCP_CORK, TCP_QUICKACK: Result := Tuning;
      TCP_KEEPIDLE: Result := KeepIdle;
      TCP_KEEPINTVL: Result := KeepInterval;
      TCP_KEEPCNT: Result := KeepCount;
      TCP_USER_TIMEOUT: Result := UserTimeout;
    end
  else if (Level = IPPROTO_IP) and (Socket.Protocol <> WithinPair) then
    case Name of
      IP_TOS: Result := Tuning;
      IP_RECVERR: Result := AllErrors;
    end;
end;

function SizeOfOption(Option: TOption): LongInt;
begin
  case Option of
    Linger: Result := SizeOf(TLinger);
    ReceiveTimeout, SendTimeout: Result := SizeOf(TTimeVal);
  else
    Result := SizeOf(LongInt);
  end;
end;

procedure SetSwitch(var Socket: TSocket; Switch: TSocketSwitch; Value: Boolean);
begin
  if Value then
    Include(Socket.Switches, Switch)
  else
    Exclude(Socket.Switches, Switch);
  Socket.Refresh;
end;

function SetTimeout(var Timeout: TDuration; const Value: TTimeVal): TResult;
begin
  if (Value.Seconds < 0) or (Value.Microseconds < 0) or (Value.Microseconds >= Second div Microsecond) then
    Exit(-EINVAL);
  Timeout := 0;
  if Value.Seconds <= MaxTimeoutSeconds then
    Timeout := Value.Seconds * Second + Value.Microseconds * Microsecond;
  Result := Success;
end;

{ The ranges are Linux's. }
function SetLiveness(var Socket: TTcpSocket; Option: TOption; Value: LongInt): TResult;
const
  Most: array[KeepIdle..UserTimeout] of LongInt = (32767, 32767, 127, High(LongInt));
begin
  if (Value < Ord(Option <> UserTimeout)) or (Value > Most[Option]) then
    Exit(-EINVAL);
  case Option of
    KeepIdle: Socket.Liveness.IdleSeconds := Value;
    KeepInterval: Socket.Liveness.IntervalSeconds := Value;
    KeepCount: Socket.Liveness.Probes := Value;
    UserTimeout: Socket.Liveness.UserTimeoutMs := Value;
  end;
  Socket.Refresh;
  Result := Success;
end;

function GetLiveness(const Socket: TTcpSocket; Option: TOption): LongInt;
const
  Usual: array[KeepIdle..UserTimeout] of LongInt =
    (DefaultUserTimeout div Second, DefaultUserTimeout div KeepAliveFraction div Second, KeepAliveProbes, 0);
begin
  case Option of
    KeepIdle: Result := Socket.Liveness.IdleSeconds;
    KeepInterval: Result := Socket.Liveness.IntervalSeconds;
    KeepCount: Result := Socket.Liveness.Probes;
  else
    Result := Socket.Liveness.UserTimeoutMs;
  end;
  if Result = 0 then
    Result := Usual[Option];
end;

function SetOption(var Socket: TSocket; Level, Name: LongInt; Source: Pointer; Size: LongInt): TResult;
var
  Option: TOption;
  Value: TOptionValue;
begin
  Option := Identify(Socket, Level, Name);
  if Option in [Unknown, PendingError..Listening] then
    Exit(-ENOPROTOOPT);
  if Size < SizeOfOption(Option) then
    Exit(-EINVAL);
  if not CopyIn(Value, Source, SizeOfOption(Option)) then
    Exit(-EFAULT);
  Result := Success;
  case Option of
    KeepAlive..AllErrors: SetSwitch(Socket, SwitchOf[Option], Value.Number <> 0);
    Linger: SetSwitch(Socket, ResetsOnClose, (Value.Lingering.IsOn <> 0) and (Value.Lingering.Seconds = 0));
    ReceiveTimeout, SendTimeout: Result := SetTimeout(Socket.Timeouts[DirectionOf[Option]], Value.Time);
    KeepIdle..UserTimeout: Result := SetLiveness(PTcpSocket(@Socket)^, Option, Value.Number);
  end;
end;

function GetOption(var Socket: TSocket; Level, Name: LongInt; Target, Length: Pointer): TResult;
const
  Types: array[TSocketProtocol] of LongInt = (SOCK_STREAM, SOCK_DGRAM, SOCK_STREAM);
  Protocols: array[TSocketProtocol] of LongInt = (IPPROTO_TCP, IPPROTO_UDP, 0);
  Domains: array[TSocketProtocol] of LongInt = (AF_INET, AF_INET, AF_UNIX);
var
  Option: TOption;
  Buffer: TValueBuffer;
  Value: TOptionValue;
begin
  Option := Identify(Socket, Level, Name);
  if Option in [Unknown, Tuning] then
    Exit(-ENOPROTOOPT);
  Result := Buffer.Check(Target, Length, SizeOfOption(Option));
  if Result <> Success then
    Exit;
  Value := Default(TOptionValue);
  case Option of
    KeepAlive..AllErrors: Value.Number := Ord(SwitchOf[Option] in Socket.Switches);
    Linger: Value.Lingering.IsOn := Ord(ResetsOnClose in Socket.Switches);
    ReceiveTimeout, SendTimeout: Value.Time := TimeValOf(Socket.Timeouts[DirectionOf[Option]]);
    KeepIdle..UserTimeout: Value.Number := GetLiveness(PTcpSocket(@Socket)^, Option);
    BufferSize: Value.Number := SendBufferSize;
    NoDelay: Value.Number := 1;
    PendingError: Value.Number := -Socket.TakeError;
    SocketType: Value.Number := Types[Socket.Protocol];
    SocketProtocol: Value.Number := Protocols[Socket.Protocol];
    SocketDomain: Value.Number := Domains[Socket.Protocol];
    Listening: Value.Number := Ord((Socket.Protocol = OverTcp) and PTcpSocket(@Socket)^.IsListening);
  end;
  Result := Buffer.Fill(Value);
end;

end.
