{ SQLite's errors with the SQLSTATE that PostgreSQL gives for the same mistake, so that one handler serves both. }
unit Services.Sql.Sqlite.Errors;

{$include anoa.inc}

interface

uses
  Services.Sql.Core.Errors, Services.Sql.Sqlite.Api;

{ That of the connection's last call. For a lack of memory it raises EOutOfMemory itself. }
function LastError(Db: PDatabase): ESqlError;

implementation

uses
  SysUtils;

{ SQLITE_ERROR stands for all of these. }
function StateOfMessage(const Message: string): string;
const
  States: array[0..8] of record
    Phrase, State: string;
  end = (
    (Phrase: 'no such table'; State: '42P01'),
    (Phrase: 'no such column'; State: UndefinedColumn),
    (Phrase: 'has no column named'; State: UndefinedColumn),
    (Phrase: 'ambiguous column'; State: AmbiguousColumn),
    (Phrase: 'no such function'; State: '42883'),
    (Phrase: 'already exists'; State: '42P07'),
    (Phrase: 'syntax error'; State: SyntaxError),
    (Phrase: 'incomplete input'; State: SyntaxError),
    (Phrase: 'integer overflow'; State: OutOfRange));
var
  Index: Integer;
begin
  for Index := 0 to High(States) do
    if Message.Contains(States[Index].Phrase) then
      Exit(States[Index].State);
  Result := '42000';
end;

function StateOfViolation(Code: LongInt): string;
begin
  case Code of
    SQLITE_CONSTRAINT_NOTNULL: Result := '23502';
    SQLITE_CONSTRAINT_FOREIGNKEY: Result := ForeignKeyViolation;
    SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE, SQLITE_CONSTRAINT_ROWID: Result := '23505';
    SQLITE_CONSTRAINT_CHECK: Result := '23514';
  else
    Result := '23000';
  end;
end;

function LastError(Db: PDatabase): ESqlError;
var
  Message, State: string;
begin
  Message := sqlite3_errmsg(Db);
  case Byte(sqlite3_extended_errcode(Db)) of
    SQLITE_INTERRUPT: Exit(TimeoutError);
    SQLITE_AUTH: Exit(OwnTransactionError);
    SQLITE_ERROR: State := StateOfMessage(Message);
    SQLITE_CONSTRAINT: State := StateOfViolation(sqlite3_extended_errcode(Db));
    SQLITE_BUSY, SQLITE_LOCKED: State := LockNotAvailable;
    SQLITE_NOMEM: OutOfMemoryError;
    SQLITE_READONLY: State := ReadOnlyTransaction;
    SQLITE_IOERR: State := IoError;
    SQLITE_CORRUPT, SQLITE_NOTADB: State := 'XX001';
    SQLITE_FULL: State := '53100';
    SQLITE_CANTOPEN: State := UnableToConnect;
    SQLITE_TOOBIG: State := LimitExceeded;
    SQLITE_MISMATCH: State := '42804';
  else
    State := InternalError;
  end;
  Result := SqlError(State, Message);
end;

end.
