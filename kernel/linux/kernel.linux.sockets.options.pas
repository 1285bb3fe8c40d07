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
  Kernel.Base.Time, Kernel.Linux.Abi, Kernel.Linux.Sockets.Addresses, Kernel.Mem.Vm.Access, Kernel.Net.Socket.Tcp;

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

  IP_TOS = 1;

  TCP_NODELAY = 1;
  TCP_CORK = 3;
  TCP_KEEPIDLE = 4;
  TCP_KEEPINTVL = 5;
  TCP_KEEPCNT = 6;
  TCP_QUICKACK = 12;

type
  TOption = (Unknown, KeepAlive, ReuseAddress, Broadcast, Linger, ReceiveTimeout, SendTimeout,
    { These can be set, to no effect. }
    BufferSize, NoDelay, Tuning,
    { These can only be read. }
    PendingError, SocketType, Listening);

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
  SwitchOf: array[KeepAlive..Broadcast] of TSocketSwitch = (KeepsAlive, ReusesAddress, Broadcasts);
  DirectionOf: array[ReceiveTimeout..SendTimeout] of TDirection = (Receiving, Sending);

function Identify(Level, Name: LongInt): TOption;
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
      SO_ACCEPTCONN: Result := Listening;
    end
  else if Level = IPPROTO_TCP then
    case Name of
      TCP_NODELAY: Result := NoDelay;
      TCP_CORK, TCP_QUICKACK, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT: Result := Tuning;
    end
  else if (Level = IPPROTO_IP) and (Name = IP_TOS) then
    Result := Tuning;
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

function SetOption(var Socket: TSocket; Level, Name: LongInt; Source: Pointer; Size: LongInt): TResult;
var
  Option: TOption;
  Value: TOptionValue;
begin
  Option := Identify(Level, Name);
  if Option in [Unknown, PendingError..Listening] then
    Exit(-ENOPROTOOPT);
  if Size < SizeOfOption(Option) then
    Exit(-EINVAL);
  if not CopyIn(Value, Source, SizeOfOption(Option)) then
    Exit(-EFAULT);
  Result := Success;
  case Option of
    KeepAlive..Broadcast: SetSwitch(Socket, SwitchOf[Option], Value.Number <> 0);
    Linger: SetSwitch(Socket, ResetsOnClose, (Value.Lingering.IsOn <> 0) and (Value.Lingering.Seconds = 0));
    ReceiveTimeout, SendTimeout: Result := SetTimeout(Socket.Timeouts[DirectionOf[Option]], Value.Time);
  end;
end;

function GetOption(var Socket: TSocket; Level, Name: LongInt; Target, Length: Pointer): TResult;
const
  Types: array[Boolean] of LongInt = (SOCK_DGRAM, SOCK_STREAM);
var
  Option: TOption;
  Buffer: TValueBuffer;
  Value: TOptionValue;
begin
  Option := Identify(Level, Name);
  if Option in [Unknown, Tuning] then
    Exit(-ENOPROTOOPT);
  Result := Buffer.Check(Target, Length, SizeOfOption(Option));
  if Result <> Success then
    Exit;
  Value := Default(TOptionValue);
  case Option of
    KeepAlive..Broadcast: Value.Number := Ord(SwitchOf[Option] in Socket.Switches);
    Linger: Value.Lingering.IsOn := Ord(ResetsOnClose in Socket.Switches);
    ReceiveTimeout, SendTimeout: Value.Time := TimeValOf(Socket.Timeouts[DirectionOf[Option]]);
    BufferSize: Value.Number := SendBufferSize;
    NoDelay: Value.Number := 1;
    PendingError: Value.Number := -Socket.TakeError;
    SocketType: Value.Number := Types[Socket.IsStream];
    Listening: Value.Number := Ord(Socket.IsStream and PTcpSocket(@Socket)^.IsListening);
  end;
  Result := Buffer.Fill(Value);
end;

end.
