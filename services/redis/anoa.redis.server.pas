{ The server's side of the Redis protocol: a service that is given whole commands, as many as have arrived, and
  writes one reply for each, in order. }
unit Anoa.Redis.Server;

{$include anoa.inc}

interface

uses
  Anoa.Service;

type
  { Bytes of the request, valid until OnCommands returns. Any core may read them until then. }
  PRedisArgument = ^TRedisArgument;
  TRedisArgument = record
    Data: PChar;
    Size: SizeInt;
    function ToString: string;
    { Takes only the one way in which Redis writes a number. }
    function TryToInt64(out Value: Int64): Boolean;
  end;

  { Arguments[0] is the command's name, and is always there. }
  TRedisCommand = record
    Arguments: PRedisArgument;
    Count: SizeInt;
  end;

  { The replies to one connection. A call may wait if the client has left very much unread. }
  TRedisReplies = class abstract
  private
    FProtocol: Integer;
    procedure SetProtocol(Version: Integer);
  public
    { Line breaks in these two become spaces. An error starts with a word in capitals, such as ERR. }
    procedure Status(const Text: RawByteString);
    procedure Error(const Text: RawByteString);
    procedure Number(Value: Int64);
    procedure Bulk(const Text: RawByteString);
    { RESP 2 has it as a bulk string. }
    procedure Float(Value: Double);
    procedure Null;
    { The next Count replies are the array's items. -1 is the null array. }
    procedure BeginArray(Count: SizeInt);
    { RESP 2 has these as arrays. A map's items are Count names, each followed by its value. }
    procedure BeginSet(Count: SizeInt);
    procedure BeginMap(Count: SizeInt);
    { Closes the connection after the replies so far, and drops later ones. }
    procedure Close;
    { The version of RESP for the replies that follow: 2 or 3. Each OnCommands starts with 2. }
    property Protocol: Integer read FProtocol write SetProtocol;
  end;

  { It uses OnReceive, OnClose, and the connection's TimeoutMs and Busy. An override calls inherited. }
  TRedisService = class(TMicroservice)
  strict private
    { The sessions in use, in chains by their connection, whose Data is left to descendants. }
    FSessions: array[Byte] of TObject;
    FIdleSessions: TObject;
    FIdleCount: Integer;
    function LinkTo(Connection: TConnection): Pointer;
    function SessionOf(Connection: TConnection): TObject;
    procedure Retire(Connection: TConnection);
    procedure Serve(Connection: TConnection);
  public
    destructor Destroy; override;
    { May wait; the commands of one connection never overlap. }
    procedure OnCommands(Connection: TConnection; const Commands: array of TRedisCommand;
      Replies: TRedisReplies); virtual; abstract;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

implementation

uses
  Math, SysUtils, Anoa.Guest, Services.Redis.Buffers, Services.Redis.Requests, Services.Text;

const
  { So much is read for one call of OnCommands, and so much is collected for one Write. }
  BatchSize = 16 * 1024;
  { For a client that stops in the middle of a request, or stops reading its replies. }
  StallTimeoutMs = 60000;

type
  PSession = ^TSession;
  { What a connection needs only while it has a request under way; idle connections share a few. }
  TSession = class(TRedisReplies)
    Parser: TRequestParser;
    Output: TRedisBuffer;
    Connection: TConnection;
    Next: TSession;
    constructor Create;
    destructor Destroy; override;
    procedure Send(const Bytes; Count: SizeInt);
    procedure Flush;
    procedure FlushIfFull; inline;
  end;

  TCommandArray = array[0..High(Integer) div SizeOf(TRedisCommand)] of TRedisCommand;

{ The most that one client may make the guest hold, of a request or of unread replies. }
function ClientAllowance: SizeInt;
begin
  Result := TotalMemoryBytes div 8;
  if Result > MaxBulkSize then
    Result := MaxBulkSize;
end;

function TRedisArgument.ToString: string;
begin
  SetString(Result, Data, Size);
end;

function TRedisArgument.TryToInt64(out Value: Int64): Boolean;
begin
  Result := ParseInteger(Data, Size, Value);
end;

constructor TSession.Create;
begin
  Parser := TRequestParser.Create(ClientAllowance);
end;

destructor TSession.Destroy;
begin
  Parser.Free;
  Output.Release;
  inherited Destroy;
end;

procedure TSession.Send(const Bytes; Count: SizeInt);
begin
  Connection.Write(Bytes, Count);
  if (Connection.Pending > BatchSize) and ((Connection.Pending > ClientAllowance) or MemoryIsShort) and
    not Connection.WaitUntilPending(BatchSize, StallTimeoutMs) then
    Connection.Abort;
end;

procedure TSession.Flush;
begin
  if Output.Size > 0 then
    Send(Output.Data^, Output.Size);
  Output.Size := 0;
end;

procedure TSession.FlushIfFull;
begin
  if Output.Size >= BatchSize then
    Flush;
end;

procedure TRedisReplies.Status(const Text: RawByteString);
begin
  TSession(Self).Output.AddLine(StatusMark, Text);
  TSession(Self).FlushIfFull;
end;

procedure TRedisReplies.Error(const Text: RawByteString);
begin
  TSession(Self).Output.AddLine(ErrorMark, Text);
  TSession(Self).FlushIfFull;
end;

procedure TRedisReplies.Number(Value: Int64);
begin
  TSession(Self).Output.AddHeader(NumberMark, Value);
  TSession(Self).FlushIfFull;
end;

{ Goes to the connection a piece at a time, at the client's pace, with no copy of the whole. }
procedure SendLargeBulk(Session: TSession; const Text: RawByteString);
const
  Ending: Word = LineEnd;
var
  Held: RawByteString;
  Sent, Piece: SizeInt;
begin
  CheckedSpanOf(Text);
  Held := Text;
  Session.Output.AddHeader(BulkMark, Length(Held));
  Session.Flush;
  Sent := 0;
  while (Sent < Length(Held)) and Session.Connection.Connected do
  begin
    Piece := Length(Held) - Sent;
    if Piece > BatchSize then
      Piece := BatchSize;
    Session.Send(PChar(Held)[Sent], Piece);
    Inc(Sent, Piece);
  end;
  Session.Send(Ending, SizeOf(Ending));
end;

procedure TRedisReplies.Bulk(const Text: RawByteString);
begin
  if Length(Text) > BatchSize then
    SendLargeBulk(TSession(Self), Text)
  else
    TSession(Self).Output.AddBulk(Text);
  TSession(Self).FlushIfFull;
end;

function FloatText(Value: Double): string;
const
  ExactDigits = 17;
  Infinities: array[Boolean] of string = ('-inf', 'inf');
var
  Settings: TFormatSettings;
begin
  Settings := DefaultFormatSettings;
  Settings.DecimalSeparator := '.';
  if IsNan(Value) then
    Result := 'nan'
  else if IsInfinite(Value) then
    Result := Infinities[Value > 0]
  else
    Result := LowerCase(FloatToStrF(Value, ffGeneral, ExactDigits, 0, Settings));
end;

procedure TRedisReplies.Float(Value: Double);
begin
  if FProtocol = 2 then
    TSession(Self).Output.AddBulk(FloatText(Value))
  else
    TSession(Self).Output.AddLine(FloatMark, FloatText(Value));
  TSession(Self).FlushIfFull;
end;

procedure TRedisReplies.Null;
begin
  if FProtocol = 2 then
    TSession(Self).Output.AddHeader(BulkMark, -1)
  else
    TSession(Self).Output.AddLine(NullMark, '');
  TSession(Self).FlushIfFull;
end;

procedure RejectCount(Count: SizeInt);
begin
  raise EArgumentOutOfRangeException.CreateFmt('A reply cannot have %d items', [Count]);
end;

procedure TRedisReplies.BeginArray(Count: SizeInt);
begin
  if Count < -1 then
    RejectCount(Count);
  if (Count = -1) and (FProtocol = 3) then
    Null
  else
    TSession(Self).Output.AddHeader(ArrayMark, Count);
end;

procedure TRedisReplies.BeginSet(Count: SizeInt);
const
  Marks: array[2..3] of Char = (ArrayMark, SetMark);
begin
  if Count < 0 then
    RejectCount(Count);
  TSession(Self).Output.AddHeader(Marks[FProtocol], Count);
end;

procedure TRedisReplies.BeginMap(Count: SizeInt);
begin
  if (Count < 0) or (Count > High(SizeInt) div 2) then
    RejectCount(Count);
  if FProtocol = 2 then
    TSession(Self).Output.AddHeader(ArrayMark, 2 * Count)
  else
    TSession(Self).Output.AddHeader(MapMark, Count);
end;

procedure TRedisReplies.SetProtocol(Version: Integer);
begin
  if (Version < 2) or (Version > 3) then
    raise EArgumentOutOfRangeException.CreateFmt('RESP has the versions 2 and 3, not %d', [Version]);
  FProtocol := Version;
end;

procedure TRedisReplies.Close;
begin
  TSession(Self).Flush;
  TSession(Self).Connection.Close;
end;

destructor TRedisService.Destroy;
var
  Session: TSession;
begin
  while FIdleSessions <> nil do
  begin
    Session := TSession(FIdleSessions);
    FIdleSessions := Session.Next;
    Session.Free;
  end;
  inherited Destroy;
end;

{ The link that leads to the connection's session, or else the nil at the end of its chain. }
function TRedisService.LinkTo(Connection: TConnection): Pointer;
const
  GoldenRatio = QWord($9E3779B97F4A7C15);
var
  Link: PSession;
begin
  {$push}{$overflowchecks off}{$rangechecks off}
  Link := @FSessions[(PtrUInt(Connection) * GoldenRatio) shr 56];
  {$pop}
  while (Link^ <> nil) and (Link^.Connection <> Connection) do
    Link := @Link^.Next;
  Result := Link;
end;

function Unlink(Link: PSession): TSession;
begin
  Result := Link^;
  if Result <> nil then
    Link^ := Result.Next;
end;

function TRedisService.SessionOf(Connection: TConnection): TObject;
var
  Link: PSession;
begin
  Link := LinkTo(Connection);
  Result := Link^;
  if Result <> nil then
  begin
    Connection.TimeoutMs := 0;
    Connection.Busy := False;
    Exit;
  end;
  if FIdleSessions = nil then
    Result := TSession.Create
  else
  begin
    Result := FIdleSessions;
    FIdleSessions := TSession(Result).Next;
    Dec(FIdleCount);
  end;
  TSession(Result).Connection := Connection;
  TSession(Result).Next := nil;
  Link^ := TSession(Result);
end;

{ Takes the connection's session, which holds no bytes, from it. }
procedure TRedisService.Retire(Connection: TConnection);
const
  MaxIdleSessions = 64;
var
  Session: TSession;
begin
  Session := Unlink(LinkTo(Connection));
  if (FIdleCount = MaxIdleSessions) or (Session.Parser.Capacity > 4 * BatchSize) then
  begin
    Session.Free;
    Exit;
  end;
  Session.Next := TSession(FIdleSessions);
  FIdleSessions := Session;
  Inc(FIdleCount);
end;

procedure Refuse(Session: TSession; const Prefix, Reason: string);
begin
  Session.Error(Prefix + Reason);
  Session.Close;
end;

procedure TRedisService.Serve(Connection: TConnection);
var
  Session: TSession;
  Parser: TRequestParser;
  Count: SizeInt;
begin
  Session := TSession(SessionOf(Connection));
  Parser := Session.Parser;
  if (Parser.Held > BatchSize) and MemoryIsShort then
  begin
    Refuse(Session, 'OOM ', 'there is no memory for so large a request');
    Exit;
  end;
  Count := Connection.Available;
  if Count > BatchSize then
    Count := BatchSize;
  Parser.Parse(Connection.Read(Parser.Room(Count)^, Count));
  Session.FProtocol := 2;
  if Parser.CommandCount > 0 then
    OnCommands(Connection, Slice(TCommandArray(Pointer(Parser.Commands)^), Parser.CommandCount), Session);
  Parser.Advance;
  Session.Flush;
  if Parser.Fault <> NoFault then
    Refuse(Session, 'ERR Protocol error: ', FaultTexts[Parser.Fault])
  else if Parser.Held > 0 then
  begin
    Connection.TimeoutMs := StallTimeoutMs;
    Connection.Busy := True;
  end
  else
  begin
    Retire(Connection);
    if ShutdownRequested and (Connection.Available = 0) then
      Connection.Close;
  end;
end;

procedure TRedisService.OnReceive(Connection: TConnection);
const
  LookAgainMs = 500;
var
  Unread: SizeInt;
  StalledMs: Integer;
begin
  Serve(Connection);
  { Many clients send a whole pipeline before they read a reply. If the loop's back-pressure stopped their sending,
    both sides would wait for ever. }
  StalledMs := 0;
  while Connection.Congested and Connection.Connected and not Connection.PeerFinished do
  begin
    Unread := Connection.Pending;
    if Connection.WaitForData(LookAgainMs) then
      Serve(Connection)
    else
      Inc(StalledMs, LookAgainMs);
    if Connection.Pending <> Unread then
      StalledMs := 0
    else if StalledMs >= StallTimeoutMs then
      Connection.Abort;
  end;
end;

procedure TRedisService.OnClose(Connection: TConnection);
begin
  Unlink(LinkTo(Connection)).Free;
end;

end.
