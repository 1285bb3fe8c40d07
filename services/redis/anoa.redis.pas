{ A Redis client. Any handler or thread, on any core, may call one TRedis at the same time: each call borrows a
  connection from its core's pool, and opens a new one if the old has broken. }
unit Anoa.Redis;

{$include anoa.inc}

interface

uses
  SysUtils;

type
  { The server refused a command, or the client did. }
  ERedisError = class(Exception);
  { The server could not be reached, or did not answer. It may have carried the command out. }
  ERedisConnectionError = class(ERedisError);

  TRedisReplyKind = (RedisNull, RedisText, RedisNumber, RedisArray, RedisError);

  TRedisReply = record
    Kind: TRedisReplyKind;
    { Of a text or an error. A number has its digits here too. }
    Text: string;
    Number: Int64;
    Items: array of TRedisReply;
  end;
  TRedisReplyArray = array of TRedisReply;

  TRedis = class sealed
  strict private
    FServer: TObject;
  public
    { The address is [redis://][[USER]:PASSWORD@]HOST[:PORT][/DATABASE]. Nothing is opened before the first call. }
    constructor Create(const Address: string; TimeoutMs: Integer = 5000; ConnectionsPerCore: Integer = 16);
    { No call may be under way. }
    destructor Destroy; override;
    { Raises ERedisError if the reply is an error. }
    function Call(const Command: array of string): TRedisReply;
    { Sends all on one connection, in one round trip. Errors are among the replies. }
    function Pipeline(const Commands: array of TStringArray): TRedisReplyArray;
  end;

implementation

uses
  Anoa.Cores, Services.Redis.Addresses, Services.Redis.Buffers, Services.Redis.Replies, Services.Redis.Sockets;

type
  { A connection, which may be closed. }
  TLink = class(TClientSocket)
    Parser: TReplyParser;
    destructor Destroy; override;
    procedure SendCommands(const Commands: array of TStringArray);
    function ReadValue: TReplyValue;
    function ReadReply(Depth: Integer): TRedisReply;
    function Exchange(const Commands: array of TStringArray): TRedisReplyArray;
    procedure Open(const Address: TRedisAddress);
  end;

  TLinkPool = specialize TPool<TLink>;

  TServer = class
    Address: TRedisAddress;
    TimeoutMs: Integer;
    Links: TLinkPool;
    function Exchange(Link: TLink; const Commands: array of TStringArray): TRedisReplyArray;
  end;

destructor TLink.Destroy;
begin
  Parser.Release;
  inherited Destroy;
end;

procedure TLink.SendCommands(const Commands: array of TStringArray);
var
  Output: TRedisBuffer;
  Command: TStringArray;
  Argument: string;
begin
  Output := Default(TRedisBuffer);
  try
    for Command in Commands do
    begin
      Output.AddHeader(ArrayMark, Length(Command));
      for Argument in Command do
        Output.AddBulk(Argument);
    end;
    Send(Output.Data, Output.Size);
  finally
    Output.Release;
  end;
end;

function TLink.ReadValue: TReplyValue;
const
  ReadSize = 16 * 1024;
begin
  repeat
    case Parser.Next(Result) of
      GotValue: Exit;
      NeedsBytes: Parser.Added(Receive(Parser.Room(ReadSize), ReadSize));
      NotRedis: raise ESocketFailure.Create('the answer is not in the Redis protocol');
    end;
  until False;
end;

function TLink.ReadReply(Depth: Integer): TRedisReply;
const
  MaxDepth = 64;
var
  Value: TReplyValue;
  Index: SizeInt;
begin
  if Depth > MaxDepth then
    raise ESocketFailure.CreateFmt('the answer nests more than %d arrays', [MaxDepth]);
  Value := ReadValue;
  Result := Default(TRedisReply);
  if (Value.Mark <> NumberMark) and (Value.Number < 0) then
    Exit;
  Result.Text := Value.Text;
  case Value.Mark of
    StatusMark, BulkMark: Result.Kind := RedisText;
    ErrorMark: Result.Kind := RedisError;
    NumberMark:
      begin
        Result.Kind := RedisNumber;
        Result.Number := Value.Number;
        Result.Text := IntToStr(Value.Number);
      end;
    ArrayMark:
      begin
        Result.Kind := RedisArray;
        { Memory follows the items that really come, not the count that was announced. }
        for Index := 0 to Value.Number - 1 do
        begin
          if Index = Length(Result.Items) then
            SetLength(Result.Items, 2 * Index + 4);
          Result.Items[Index] := ReadReply(Depth + 1);
        end;
        SetLength(Result.Items, Value.Number);
      end;
  end;
end;

function TLink.Exchange(const Commands: array of TStringArray): TRedisReplyArray;
var
  Index: SizeInt;
begin
  SendCommands(Commands);
  Result := nil;
  SetLength(Result, Length(Commands));
  for Index := 0 to High(Result) do
    Result[Index] := ReadReply(0);
  { More than was asked for would pass for the next caller's reply. }
  if not Parser.IsEmpty then
    Close;
  Parser.Release;
end;

procedure TLink.Open(const Address: TRedisAddress);
var
  Greeting: array of TStringArray;
  Reply: TRedisReply;
begin
  Connect(Address.Host, Address.Port);
  Greeting := nil;
  if Address.User <> '' then
    Greeting := [['AUTH', Address.User, Address.Password]]
  else if Address.Password <> '' then
    Greeting := [['AUTH', Address.Password]];
  if Address.Database <> 0 then
    Insert(TStringArray.Create('SELECT', IntToStr(Address.Database)), Greeting, Length(Greeting));
  for Reply in Exchange(Greeting) do
    if Reply.Kind = RedisError then
      raise ESocketFailure.Create(Reply.Text);
end;

{ A command is never sent twice, since it may have been carried out. A connection that the server has closed is
  noticed before anything is sent. }
function TServer.Exchange(Link: TLink; const Commands: array of TStringArray): TRedisReplyArray;
begin
  try
    if not Link.IsQuiet then
      Link.Open(Address);
    Result := Link.Exchange(Commands);
  except
    on Failure: ESocketFailure do
      raise ERedisConnectionError.CreateFmt('Redis at %s:%d: %s', [Address.Host, Address.Port, Failure.Message]);
  end;
end;

{ A pooled connection must come back as it was borrowed. }
procedure CheckCommands(const Commands: array of TStringArray);
var
  Command: TStringArray;
  Unfinished: string;
begin
  Unfinished := '';
  for Command in Commands do
  begin
    if Command = nil then
      raise ERedisError.Create('a Redis command needs a name');
    case UpperCase(Command[0]) of
      'MULTI', 'WATCH': Unfinished := Command[0];
      'EXEC', 'DISCARD': Unfinished := '';
      'AUTH', 'SELECT': raise ERedisError.CreateFmt('instead of %s, put it in the server''s address', [Command[0]]);
      'HELLO', 'RESET', 'MONITOR', 'SUBSCRIBE', 'PSUBSCRIBE', 'SSUBSCRIBE':
        raise ERedisError.CreateFmt('%s would change a connection that other calls share', [Command[0]]);
    end;
  end;
  if Unfinished <> '' then
    raise ERedisError.CreateFmt('%s needs its EXEC in the same Pipeline', [Unfinished]);
end;

function NewLink: TLink;
begin
  Result := TLink.Create;
end;

constructor TRedis.Create(const Address: string; TimeoutMs, ConnectionsPerCore: Integer);
var
  Server: TServer;
  Mistake: string;
begin
  Server := TServer.Create;
  FServer := Server;
  Mistake := ParseRedisAddress(Address, Server.Address);
  if Mistake <> '' then
    raise ERedisError.Create('bad Redis address: ' + Mistake);
  if (TimeoutMs < 1) or (ConnectionsPerCore < 1) then
    raise ERedisError.CreateFmt('a timeout of %d ms and %d connections: both must be at least 1',
      [TimeoutMs, ConnectionsPerCore]);
  Server.TimeoutMs := TimeoutMs;
  Server.Links := TLinkPool.Create(@NewLink, ConnectionsPerCore);
end;

destructor TRedis.Destroy;
begin
  if FServer <> nil then
    TServer(FServer).Links.Free;
  FServer.Free;
  inherited Destroy;
end;

function TRedis.Pipeline(const Commands: array of TStringArray): TRedisReplyArray;
var
  Server: TServer;
  Link: TLink;
  Deadline: QWord;
begin
  CheckCommands(Commands);
  Server := TServer(FServer);
  { The wait for a connection counts, or callers would pile up behind a server that hangs. }
  Deadline := GetTickCount64 + QWord(Server.TimeoutMs);
  Link := Server.Links.Borrow;
  try
    Link.Deadline := Deadline;
    Result := Server.Exchange(Link, Commands);
  except
    Server.Links.Discard(Link);
    raise;
  end;
  Server.Links.Return(Link);
end;

function TRedis.Call(const Command: array of string): TRedisReply;
var
  Words: TStringArray;
  Index: SizeInt;
begin
  Words := nil;
  SetLength(Words, Length(Command));
  for Index := 0 to High(Words) do
    Words[Index] := Command[Index];
  Result := Pipeline([Words])[0];
  if Result.Kind = RedisError then
    raise ERedisError.Create(Result.Text);
end;

end.
