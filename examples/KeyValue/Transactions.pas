{ The commands that a client has sent since MULTI. They are copied, because EXEC may come much later. }
unit Transactions;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Redis.Server;

type
  TTransaction = class
  strict private
    FBytes: Int64;
    FAborted: Boolean;
    procedure Charge(Bytes: Int64);
  public
    { The first Count are in use. }
    Commands: array of TRedisCommand;
    Count: SizeInt;
    destructor Destroy; override;
    { False, and the transaction is aborted, if there is no room for the command. }
    function Queue(const Command: TRedisCommand): Boolean;
    { Forgets the commands so far, and all that follow. }
    procedure Abort;
    property Aborted: Boolean read FAborted;
  end;

implementation

uses
  Anoa.Guest;

const
  { A word's share of the queue and of the plan. }
  WordOverhead = 96;
  { Up to this size a transaction is taken whatever others hold. }
  SmallBytes = 16 * 1024;

var
  { Of all transactions on all cores. }
  QueuedBytes: Int64;

procedure TTransaction.Charge(Bytes: Int64);
begin
  Inc(FBytes, Bytes);
  InterlockedExchangeAdd64(QueuedBytes, Bytes);
end;

destructor TTransaction.Destroy;
begin
  Abort;
  inherited Destroy;
end;

function TextBytes(const Command: TRedisCommand): SizeInt;
var
  Index: SizeInt;
begin
  Result := 0;
  for Index := 0 to Command.Count - 1 do
    Inc(Result, Command.Arguments[Index].Size);
end;

{ One block: the arguments, and then their text. }
function CopyOf(const Command: TRedisCommand): TRedisCommand;
var
  Index: SizeInt;
  Text: PChar;
begin
  Result.Count := Command.Count;
  Result.Arguments := GetMem(Command.Count * SizeOf(TRedisArgument) + TextBytes(Command));
  Text := PChar(Result.Arguments + Command.Count);
  for Index := 0 to Command.Count - 1 do
  begin
    Result.Arguments[Index].Data := Text;
    Result.Arguments[Index].Size := Command.Arguments[Index].Size;
    Move(Command.Arguments[Index].Data^, Text^, Command.Arguments[Index].Size);
    Inc(Text, Command.Arguments[Index].Size);
  end;
end;

function TTransaction.Queue(const Command: TRedisCommand): Boolean;
begin
  if FAborted then
    Exit(True);
  Charge(Command.Count * WordOverhead + TextBytes(Command));
  Result := ((FBytes <= SmallBytes) or (QueuedBytes <= TotalMemoryBytes div 8)) and not MemoryIsShort;
  if not Result then
  begin
    Abort;
    Exit;
  end;
  if Count = Length(Commands) then
    SetLength(Commands, 2 * Count + 4);
  Commands[Count] := CopyOf(Command);
  Inc(Count);
end;

procedure TTransaction.Abort;
var
  Index: SizeInt;
begin
  FAborted := True;
  for Index := 0 to Count - 1 do
    FreeMem(Commands[Index].Arguments);
  Commands := nil;
  Count := 0;
  Charge(-FBytes);
end;

end.
