{ What the client must know of the commands that it passes on: which would spoil a shared connection, how long the
  server may take over them, and which errors say that it is no longer the primary. }
unit Services.Redis.Commands;

{$include anoa.inc}

interface

uses
  SysUtils;

{ Why they cannot be sent on a connection that must come back as it was borrowed, or an empty string. }
function ObjectionTo(const Commands: array of TStringArray): string;
{ How long they ask the server to block, in all: at most ForeverMs. }
function BlockingMs(const Commands: array of TStringArray): Int64;
function MeansDemotion(const Error: string): Boolean;

implementation

uses
  Math, Services.Deadlines;

function ObjectionTo(const Commands: array of TStringArray): string;
var
  Command: TStringArray;
begin
  Result := '';
  for Command in Commands do
  begin
    if Command = nil then
      Exit('a Redis command needs a name');
    case UpperCase(Command[0]) of
      'MULTI', 'WATCH': Result := Command[0] + ' needs its EXEC in the same Pipeline';
      'EXEC', 'DISCARD': Result := '';
      'AUTH', 'SELECT': Exit('instead of ' + Command[0] + ', put it in the server''s address');
      'HELLO', 'RESET', 'MONITOR', 'SUBSCRIBE', 'PSUBSCRIBE', 'SSUBSCRIBE':
        Exit(Command[0] + ' would change a connection that other calls share');
    end;
  end;
end;

{ The server refuses at once a timeout that is missing, negative or no number. }
function TimeoutAt(const Command: TStringArray; Index: SizeInt; UnitMs: Integer): Int64;
var
  Timeout: Extended;
  BadPlace: Integer;
begin
  if (Index < 1) or (Index > High(Command)) or (Command[Index] = '') then
    Exit(0);
  Val(Command[Index], Timeout, BadPlace);
  if (BadPlace <> 0) or IsNan(Timeout) or (Timeout < 0) then
    Result := 0
  else if (Timeout = 0) or (Timeout >= ForeverMs div UnitMs) then
    Result := ForeverMs
  else
    Result := Ceil64(Timeout * UnitMs);
end;

{ A group, a consumer or a stream may be called BLOCK too. }
function StreamTimeout(const Command: TStringArray): Int64;
var
  Index: SizeInt = 1;
begin
  Result := 0;
  while Index < Length(Command) do
  begin
    case UpperCase(Command[Index]) of
      'STREAMS': Break;
      'GROUP': Inc(Index, 2);
      'BLOCK': Result := TimeoutAt(Command, Index + 1, 1);
    end;
    Inc(Index);
  end;
end;

function TimeoutOf(const Name: string; const Command: TStringArray): Int64;
begin
  case Name of
    'BLPOP', 'BRPOP', 'BRPOPLPUSH', 'BLMOVE', 'BZPOPMIN', 'BZPOPMAX':
      Result := TimeoutAt(Command, High(Command), MSecsPerSec);
    'BLMPOP', 'BZMPOP': Result := TimeoutAt(Command, 1, MSecsPerSec);
    'WAIT', 'WAITAOF': Result := TimeoutAt(Command, High(Command), 1);
    'XREAD', 'XREADGROUP': Result := StreamTimeout(Command);
  else
    Result := 0;
  end;
end;

function BlockingMs(const Commands: array of TStringArray): Int64;
var
  Command: TStringArray;
  Name: string;
  InTransaction: Boolean = False;
begin
  Result := 0;
  for Command in Commands do
  begin
    Name := UpperCase(Command[0]);
    case Name of
      'MULTI': InTransaction := True;
      'EXEC', 'DISCARD': InTransaction := False;
    end;
    { Nothing blocks in a transaction. }
    if not InTransaction then
      Result := Min(Result + TimeoutOf(Name, Command), ForeverMs);
  end;
end;

{ EXEC, and the scripts of Redis 6, quote the error within their own. }
function MeansDemotion(const Error: string): Boolean;
begin
  Result := Error.StartsWith('READONLY ') or Error.Contains('READONLY You can''t write') or
    Error.StartsWith('MASTERDOWN ') or Error.StartsWith('UNBLOCKED force unblock');
end;

end.
