{ setsockopt and getsockopt. }
unit Rtl.Sockets.Options;

{$include anoa.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Net.Socket.Base, Rtl.SystemCalls;

function SetOption(Socket: PSocket; const Arguments: TCallArguments): TResult;
function GetOption(Socket: PSocket; const Arguments: TCallArguments): TResult;
{ Copies as much of the value as the caller's size allows, and stores the value's size there. }
function ExportValue(const Value; Size: LongInt; Target, TargetSize: PtrInt): TResult;

implementation

uses
  BaseUnix, Sockets, Kernel.Base.Time, Kernel.Net.Socket.Tcp;

type
  TOption = (Unknown, KeepAlive, ReuseAddress, Broadcast, Linger, ReceiveTimeout, SendTimeout,
    { These can be set, to no effect. }
    BufferSize, NoDelay, Tuning,
    { These can only be read. }
    PendingError, SocketType, Listening);

const
  SwitchOf: array[KeepAlive..Broadcast] of TSocketSwitch = (KeepsAlive, ReusesAddress, Broadcasts);
  DirectionOf: array[ReceiveTimeout..SendTimeout] of TDirection = (Receiving, Sending);
  { Longer timeouts are none. }
  MaxTimeoutSeconds = High(LongInt);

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

procedure SetSwitch(Socket: PSocket; Switch: TSocketSwitch; Value: Boolean);
begin
  if Value then
    Include(Socket^.Switches, Switch)
  else
    Exclude(Socket^.Switches, Switch);
  Socket^.Refresh;
end;

function SetTimeout(var Timeout: TDuration; const Value: TTimeVal): TResult;
begin
  if (Value.tv_sec < 0) or (Value.tv_usec < 0) or (Value.tv_usec >= Second div Microsecond) then
    Exit(-EINVAL);
  Timeout := 0;
  if Value.tv_sec <= MaxTimeoutSeconds then
    Timeout := Value.tv_sec * Second + Value.tv_usec * Microsecond;
  Result := Success;
end;

function SetOption(Socket: PSocket; const Arguments: TCallArguments): TResult;
var
  Option: TOption;
  Value: Pointer;
begin
  Option := Identify(LongInt(Arguments[1]), LongInt(Arguments[2]));
  Value := Pointer(Arguments[3]);
  if Option in [Unknown, PendingError..Listening] then
    Exit(-ENOPROTOOPT);
  if Value = nil then
    Exit(-EFAULT);
  if LongInt(Arguments[4]) < SizeOfOption(Option) then
    Exit(-EINVAL);
  Result := Success;
  case Option of
    KeepAlive..Broadcast: SetSwitch(Socket, SwitchOf[Option], PLongInt(Value)^ <> 0);
    Linger: SetSwitch(Socket, ResetsOnClose, (PLinger(Value)^.l_onoff <> 0) and (PLinger(Value)^.l_linger = 0));
    ReceiveTimeout, SendTimeout: Result := SetTimeout(Socket^.Timeouts[DirectionOf[Option]], PTimeVal(Value)^);
  end;
end;

function ExportValue(const Value; Size: LongInt; Target, TargetSize: PtrInt): TResult;
var
  Room: PLongInt absolute TargetSize;
begin
  if (Target = 0) or (Room = nil) then
    Exit(-EFAULT);
  if Room^ < 0 then
    Exit(-EINVAL);
  if Room^ > Size then
    Room^ := Size;
  Move(Value, Pointer(Target)^, Room^);
  Room^ := Size;
  Result := Success;
end;

function GetOption(Socket: PSocket; const Arguments: TCallArguments): TResult;
const
  Types: array[Boolean] of LongInt = (SOCK_DGRAM, SOCK_STREAM);
var
  Option: TOption;
  Value: record
    case Integer of
      0: (Number: LongInt);
      1: (Lingering: TLinger);
      2: (Time: TTimeVal);
  end;
begin
  Option := Identify(LongInt(Arguments[1]), LongInt(Arguments[2]));
  Value.Time := Default(TTimeVal);
  case Option of
    Unknown, Tuning: Exit(-ENOPROTOOPT);
    KeepAlive..Broadcast: Value.Number := Ord(SwitchOf[Option] in Socket^.Switches);
    Linger: Value.Lingering.l_onoff := Ord(ResetsOnClose in Socket^.Switches);
    ReceiveTimeout, SendTimeout:
    begin
      Value.Time.tv_sec := Socket^.Timeouts[DirectionOf[Option]] div Second;
      Value.Time.tv_usec := Socket^.Timeouts[DirectionOf[Option]] mod Second div Microsecond;
    end;
    BufferSize: Value.Number := SendBufferSize;
    NoDelay: Value.Number := 1;
    PendingError: Value.Number := -Socket^.TakeError;
    SocketType: Value.Number := Types[Socket^.IsStream];
    Listening: Value.Number := Ord(Socket^.IsStream and PTcpSocket(Socket)^.IsListening);
  end;
  Result := ExportValue(Value, SizeOfOption(Option), Arguments[3], Arguments[4]);
end;

end.
