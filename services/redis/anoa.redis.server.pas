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
  public
    { Line breaks in these two become spaces. An error starts with a word in capitals, such as ERR. }
    procedure Status(const Text: RawByteString);
    procedure Error(const Text: RawByteString);
    procedure Number(Value: Int64);
    procedure Bulk(const Text: RawByteString);
    procedure Null;
    { The next Count replies are the array's items. }
    procedure BeginArray(Count: SizeInt);
    { Closes the connection after the replies so far, and drops later ones. }
    procedure Close;
  end;

  { It uses OnReceive, OnClose and the connection's timeout; a descendant that overrides them calls inherited. }
  TRedisService = class(TMicroservice)
  strict private
    FIdleSessions: TObject;
    FIdleCount: Integer;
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
  Kernel.Base.Sizes, Kernel.Mem.Pages, Rtl.Service.Controls, Services.Redis.Buffers, Services.Redis.Requests;

const
  { So much is read for one call of OnCommands, and so much is collected for one Write. }
  BatchSize = 16 * 1024;
  { For a client that stops in the middle of a request, or stops reading its replies. }
  StallTimeoutMs = 60000;

type
  { What a connection needs only while it has a request under way; idle connections share a few. }
  TSession = class(TRedisReplies)
    Parser: TRequestParser;
    Output: TRedisBuffer;
    Connection: TConnection;
    NextIdle: TSession;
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
  Result := PageTotal div 8 * PageSize;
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
    TSession(Self).Output.AddBulk(Pointer(Text), Length(Text));
  TSession(Self).FlushIfFull;
end;

procedure TRedisReplies.Null;
begin
  TSession(Self).Output.AddHeader(BulkMark, -1);
  TSession(Self).FlushIfFull;
end;

procedure TRedisReplies.BeginArray(Count: SizeInt);
begin
  TSession(Self).Output.AddHeader(ArrayMark, Count);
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
    FIdleSessions := Session.NextIdle;
    Session.Free;
  end;
  inherited Destroy;
end;

function TRedisService.SessionOf(Connection: TConnection): TObject;
begin
  Result := TObject(Connection.Tag);
  if Result <> nil then
  begin
    Connection.TimeoutMs := 0;
    Exit;
  end;
  if FIdleSessions = nil then
    Result := TSession.Create
  else
  begin
    Result := FIdleSessions;
    FIdleSessions := TSession(Result).NextIdle;
    Dec(FIdleCount);
  end;
  TSession(Result).Connection := Connection;
  Connection.Tag := PtrInt(Result);
end;

{ Takes the connection's session, which holds no bytes, from it. }
procedure TRedisService.Retire(Connection: TConnection);
const
  MaxIdleSessions = 64;
var
  Session: TSession;
begin
  Session := TSession(Connection.Tag);
  Connection.Tag := 0;
  if (FIdleCount = MaxIdleSessions) or (Session.Parser.Capacity > 4 * BatchSize) then
  begin
    Session.Free;
    Exit;
  end;
  Session.NextIdle := TSession(FIdleSessions);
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
  if Parser.CommandCount > 0 then
    OnCommands(Connection, Slice(TCommandArray(Pointer(Parser.Commands)^), Parser.CommandCount), Session);
  Parser.Advance;
  Session.Flush;
  if Parser.Fault <> NoFault then
    Refuse(Session, 'ERR Protocol error: ', FaultTexts[Parser.Fault])
  else if Parser.Held > 0 then
    Connection.TimeoutMs := StallTimeoutMs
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
  TObject(Connection.Tag).Free;
  Connection.Tag := 0;
end;

end.
