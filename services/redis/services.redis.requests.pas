{ Parses what Redis clients send: arrays of bulk strings, or lines typed by hand. It is fed bytes in any pieces, and
  looks at none of them more than a few times. The commands point into its buffer, so nothing is copied twice. }
unit Services.Redis.Requests;

{$include anoa.inc}

interface

uses
  Services.Redis.Buffers;

const
  MaxArguments = 1024 * 1024;
  MaxTypedLine = 64 * 1024;

type
  PArgument = ^TArgument;
  TArgument = record
    Data: PChar;
    Size: SizeInt;
  end;

  PCommand = ^TCommand;
  TCommand = record
    Arguments: PArgument;
    Count: SizeInt;
  end;

  TRequestFault = (NoFault, BadArgumentCount, BadBulkSize, MissingBulk, MissingLineEnd, RequestTooLarge, LineTooLong,
    UnbalancedQuotes, WebRequest);

const
  FaultTexts: array[TRequestFault] of string = ('', 'invalid multibulk length', 'invalid bulk length',
    'expected ''$''', 'expected CRLF after a bulk string', 'the request is too large', 'too big inline request',
    'unbalanced quotes in request', 'this port speaks the Redis protocol, not HTTP');

type
  TRequestParser = class
  strict private
    FInput: TRedisBuffer;
    FMaxRequestSize: SizeInt;
    { Where the unfinished command starts, and how far it has been understood. }
    FCommandStart, FPosition: SizeInt;
    FArguments: array of TArgument;
    FArgumentCount, FFirstUnfinished, FArgumentsMissing: SizeInt;
    FCommands: array of TCommand;
    FCommandCount: SizeInt;
    FFault: TRequestFault;
    procedure Rebase(Shift: PtrInt);
    procedure AddArgument(Data: PChar; Size: SizeInt); inline;
    procedure FinishCommand;
    function Refuse(Reason: TRequestFault): Boolean;
    function ParseArray: Boolean;
    function ParseTypedLine: Boolean;
  public
    constructor Create(MaxRequestSize: SizeInt);
    destructor Destroy; override;
    { Where the next Count bytes are to be put. }
    function Room(Count: SizeInt): PChar;
    { Takes the bytes that were put there. The commands before a fault are still given. }
    procedure Parse(Count: SizeInt);
    function Commands: PCommand; inline;
    { Drops the finished commands, which must happen before the next Room. }
    procedure Advance;
    property CommandCount: SizeInt read FCommandCount;
    property Fault: TRequestFault read FFault;
    { The bytes that it holds, and those that it has room for. }
    property Held: SizeInt read FInput.Size;
    property Capacity: SizeInt read FInput.Capacity;
  end;

implementation

uses
  Services.Redis.Words;

const
  Unfinished = -1;
  Malformed = -2;

constructor TRequestParser.Create(MaxRequestSize: SizeInt);
begin
  FMaxRequestSize := MaxRequestSize;
end;

destructor TRequestParser.Destroy;
begin
  FInput.Release;
  inherited Destroy;
end;

procedure TRequestParser.Rebase(Shift: PtrInt);
var
  Index: SizeInt;
begin
  if Shift <> 0 then
    for Index := 0 to FArgumentCount - 1 do
      Inc(FArguments[Index].Data, Shift);
end;

function TRequestParser.Room(Count: SizeInt): PChar;
var
  Former: PChar;
begin
  Former := FInput.Data;
  FInput.Reserve(Count);
  if FArgumentCount > 0 then
    Rebase(FInput.Data - Former);
  Result := FInput.Data + FInput.Size;
end;

procedure TRequestParser.AddArgument(Data: PChar; Size: SizeInt);
begin
  if FArgumentCount = Length(FArguments) then
    SetLength(FArguments, 2 * FArgumentCount + 8);
  FArguments[FArgumentCount].Data := Data;
  FArguments[FArgumentCount].Size := Size;
  Inc(FArgumentCount);
end;

{ An empty command is skipped, as Redis does. }
procedure TRequestParser.FinishCommand;
begin
  FCommandStart := FPosition;
  if FArgumentCount = FFirstUnfinished then
    Exit;
  if FCommandCount = Length(FCommands) then
    SetLength(FCommands, 2 * FCommandCount + 4);
  FCommands[FCommandCount].Count := FArgumentCount - FFirstUnfinished;
  Inc(FCommandCount);
  FFirstUnfinished := FArgumentCount;
end;

function TRequestParser.Refuse(Reason: TRequestFault): Boolean;
begin
  FFault := Reason;
  Result := False;
end;

{ The number after the mark at Next, which moves past its line; else Unfinished or Malformed. }
function TakeCount(var Next: PChar; Limit: PChar): SizeInt; inline;
const
  MaxDigits = 10;
var
  Digit: PChar;
begin
  Result := 0;
  Digit := Next + 1;
  while (Digit < Limit) and (Digit^ in ['0'..'9']) and (Digit - Next <= MaxDigits) do
  begin
    Result := Result * 10 + Ord(Digit^) - Ord('0');
    Inc(Digit);
  end;
  if Digit + 2 > Limit then
    Result := Unfinished
  else if (PWord(Digit)^ <> LineEnd) or (Digit = Next + 1) then
    Result := Malformed
  else
    Next := Digit + 2;
end;

{ These two go as far as they can, and say whether the command is whole. }
function TRequestParser.ParseArray: Boolean;
var
  Next, Limit: PChar;
  Count: SizeInt;
begin
  Next := FInput.Data + FPosition;
  Limit := FInput.Data + FInput.Size;
  if FArgumentsMissing = 0 then
  begin
    Count := TakeCount(Next, Limit);
    if Count = Unfinished then
      Exit(False);
    if (Count = Malformed) or (Count > MaxArguments) then
      Exit(Refuse(BadArgumentCount));
    FArgumentsMissing := Count;
    FPosition := Next - FInput.Data;
  end;
  while (FArgumentsMissing > 0) and (Next < Limit) do
  begin
    if Next^ <> BulkMark then
      Exit(Refuse(MissingBulk));
    Count := TakeCount(Next, Limit);
    if Count = Malformed then
      Exit(Refuse(BadBulkSize));
    if Count = Unfinished then
      Break;
    if Next - FInput.Data + Count - FCommandStart > FMaxRequestSize then
      Exit(Refuse(RequestTooLarge));
    if Count + 2 > Limit - Next then
      Break;
    if PWord(Next + Count)^ <> LineEnd then
      Exit(Refuse(MissingLineEnd));
    AddArgument(Next, Count);
    Inc(Next, Count + 2);
    FPosition := Next - FInput.Data;
    Dec(FArgumentsMissing);
  end;
  Result := FArgumentsMissing = 0;
end;

function TRequestParser.ParseTypedLine: Boolean;
var
  Distance, Size: SizeInt;
  Next, Limit, Start: PChar;
begin
  Distance := IndexByte(FInput.Data[FPosition], FInput.Size - FPosition, 10);
  if Distance < 0 then
    FPosition := FInput.Size
  else
    Inc(FPosition, Distance);
  if FPosition - FCommandStart > MaxTypedLine then
    Exit(Refuse(LineTooLong));
  if Distance < 0 then
    Exit(False);
  Next := FInput.Data + FCommandStart;
  Limit := FInput.Data + FPosition;
  Inc(FPosition);
  if LooksLikeHttp(Next, Limit) then
    Exit(Refuse(WebRequest));
  while SkipSpaces(Next, Limit) do
  begin
    Start := Next;
    if not TakeWord(Next, Limit, Size) then
      Exit(Refuse(UnbalancedQuotes));
    AddArgument(Start, Size);
  end;
  Result := True;
end;

procedure TRequestParser.Parse(Count: SizeInt);
var
  Whole: Boolean;
  Index: SizeInt;
  Arguments: PArgument;
begin
  Inc(FInput.Size, Count);
  Whole := FFault = NoFault;
  while Whole and (FPosition < FInput.Size) do
  begin
    if FInput.Data[FCommandStart] = ArrayMark then
      Whole := ParseArray
    else
      Whole := ParseTypedLine;
    if Whole then
      FinishCommand;
  end;
  { Only now has the array of arguments stopped moving. }
  Arguments := PArgument(FArguments);
  for Index := 0 to FCommandCount - 1 do
  begin
    FCommands[Index].Arguments := Arguments;
    Inc(Arguments, FCommands[Index].Count);
  end;
end;

function TRequestParser.Commands: PCommand;
begin
  Result := PCommand(FCommands);
end;

procedure TRequestParser.Advance;
begin
  if FCommandStart = 0 then
    Exit;
  Dec(FArgumentCount, FFirstUnfinished);
  if FArgumentCount > 0 then
  begin
    Move(FArguments[FFirstUnfinished], FArguments[0], FArgumentCount * SizeOf(TArgument));
    Rebase(-FCommandStart);
  end;
  FInput.DropFront(FCommandStart);
  Dec(FPosition, FCommandStart);
  FCommandStart := 0;
  FFirstUnfinished := 0;
  FCommandCount := 0;
end;

end.
