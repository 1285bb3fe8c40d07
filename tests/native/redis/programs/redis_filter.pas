{ Feeds each line of hex to a Redis parser, whole and in pieces, and prints what it made of it.
  Usage: redis_filter requests|replies|addresses|blocking }
program RedisFilter;

{$include anoa.inc}

uses
  SysUtils, Math, HexLines, Services.Redis.Addresses, Services.Redis.Commands, Services.Redis.Replies,
  Services.Redis.Requests;

const
  MaxRequestSize = 200000;

type
  TDescriber = function(const Bytes: string; MaxPiece: SizeInt): string;

function NextPiece(Left, MaxPiece: SizeInt): SizeInt;
begin
  Result := Min(Left, MaxPiece - Random(MaxPiece) div 2);
end;

function DescribeRequests(const Bytes: string; MaxPiece: SizeInt): string;
var
  Parser: TRequestParser;
  Fed, Piece, Command, Argument: SizeInt;
  Text: string;
begin
  Result := '';
  Parser := TRequestParser.Create(MaxRequestSize);
  Fed := 0;
  while (Fed < Length(Bytes)) and (Parser.Fault = NoFault) do
  begin
    Piece := NextPiece(Length(Bytes) - Fed, MaxPiece);
    Move(Bytes[Fed + 1], Parser.Room(Piece)^, Piece);
    Inc(Fed, Piece);
    Parser.Parse(Piece);
    for Command := 0 to Parser.CommandCount - 1 do
    begin
      for Argument := 0 to Parser.Commands[Command].Count - 1 do
      begin
        SetString(Text, Parser.Commands[Command].Arguments[Argument].Data,
          Parser.Commands[Command].Arguments[Argument].Size);
        Result := Result + ToHex(Text) + ',';
      end;
      Result := Result + ';';
    end;
    Parser.Advance;
  end;
  WriteStr(Text, Parser.Fault);
  Result := Result + Text;
  Parser.Free;
end;

function DescribeReplies(const Bytes: string; MaxPiece: SizeInt): string;
var
  Parser: TReplyParser;
  Value: TReplyValue;
  Progress: TReplyProgress;
  Fed, Piece: SizeInt;
  Text: string;
begin
  Result := '';
  Parser := Default(TReplyParser);
  Fed := 0;
  repeat
    Progress := Parser.Next(Value);
    Piece := NextPiece(Length(Bytes) - Fed, MaxPiece);
    if Progress = GotValue then
      Result := Result + Format('%s,%d,%s;', [Value.Mark, Value.Number, ToHex(Value.Text)])
    else if (Progress = NotRedis) or (Piece = 0) then
      Break
    else
    begin
      Move(Bytes[Fed + 1], Parser.Room(Piece)^, Piece);
      Parser.Added(Piece);
      Inc(Fed, Piece);
    end;
  until False;
  WriteStr(Text, Progress);
  Result := Result + Text;
  Parser.Release;
end;

procedure PrintWhateverThePieces(Describe: TDescriber; const Bytes: string);
const
  PieceSizes: array[0..2] of SizeInt = (1, 5, 40);
var
  Whole: string;
  MaxPiece: SizeInt;
begin
  Whole := Describe(Bytes, High(Integer));
  for MaxPiece in PieceSizes do
    if Describe(Bytes, MaxPiece) <> Whole then
      raise Exception.CreateFmt('pieces of %d change the result of %s', [MaxPiece, ToHex(Bytes)]);
  WriteLn(Whole);
end;

procedure PrintAddress(const Url: string);
var
  Address: TRedisAddress;
  Mistake: string;
begin
  Mistake := ParseRedisAddress(Url, Address);
  if Mistake = '' then
    WriteLn(Address.User, '|', Address.Password, '|', Address.Host, '|', Address.Port, '|', Address.Database,
      BoolToStr(Address.Tls, '|tls', ''))
  else
    WriteLn(Mistake);
end;

{ Semicolons part the commands, and spaces their words. }
procedure PrintBlockingTime(const Pipeline: string);
var
  Commands: array of TStringArray = nil;
  Command: string;
begin
  for Command in Pipeline.Split([';']) do
    if Command <> '' then
      Insert(Command.Split([' ']), Commands, Length(Commands));
  WriteLn(BlockingMs(Commands));
end;

var
  Bytes: string;
begin
  while ReadHexLine(Bytes) do
    case ParamStr(1) of
      'requests': PrintWhateverThePieces(@DescribeRequests, Bytes);
      'replies': PrintWhateverThePieces(@DescribeReplies, Bytes);
      'blocking': PrintBlockingTime(Bytes);
      'addresses': PrintAddress(Bytes);
    end;
  WriteLn('finished');
end.
