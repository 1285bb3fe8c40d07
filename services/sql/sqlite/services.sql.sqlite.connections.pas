{ A connection to SQLite, which runs on the caller's thread. Its callbacks keep the deadline, and let the core's other
  threads run.

  An isolated handler is to SQLite what the child of a fork is: it opens a connection of its own, and the kernel's
  record locks keep it apart from the others. That holds only if the snapshot caught no connection at work, whose locks
  the copy would take for its own. }
unit Services.Sql.Sqlite.Connections;

{$include anoa.inc}

interface

uses
  Services.Deadlines, Services.Pace, Services.Sql.Core.Drivers, Services.Sql.Core.Parameters,
  Services.Sql.Core.Results, Services.Sql.Core.Statements, Services.Sql.Sqlite.Api, Services.Sql.Sqlite.Writers;

type
  TSqliteSettings = record
    Uri: string;
    { A database in memory has no write-ahead log, so its readers take turns with its writers. }
    IsInMemory: Boolean;
    MaxValueBytes: Integer;
    Writers: TWriterQueue;
  end;

  TSqliteConnection = class(TSqlConnection)
  strict private
    FSettings: TSqliteSettings;
    FDb: PDatabase;
    FStatements: TStatementCache;
    FPace: TPace;
    FHasTurn, FIsAtWork, FIsMigrating: Boolean;
    procedure SetAtWork(Value: Boolean);
    procedure Enter;
    procedure Leave;
    procedure TakeTurn;
    procedure Perform(const Script: string);
    function FirstValue(const Sql: string): string;
    function IsReadOnly: Boolean;
    procedure UseWriteAheadLog;
  private
    function MayGoOn: Boolean;
  public
    constructor Create(const Settings: TSqliteSettings; OpenBy: TDeadline);
    destructor Destroy; override;
    function IsQuiet: Boolean; override;
    function Ping(AnswerBy: TDeadline): Boolean; override;
    function Run(const Sql: string; const Parameters: TParameters; Rows: TResultSet): Int64; override;
    procedure RunScript(const Script: string); override;
    procedure StartTransaction(Kind: TTransactionKind); override;
    procedure Commit; override;
    procedure Rollback; override;
    function InTransaction: Boolean; override;
  end;

implementation

uses
  Math, SysUtils, Services.Sql.Core.Errors, Services.Sql.Core.Numbers, Services.Sql.Core.Rows,
  Services.Sql.Sqlite.Errors, Services.Sql.Sqlite.Statements;

const
  InstructionsPerCallback = 200;

var
  { The program's own connections that are in a call or a transaction. A copy sees the count of its snapshot. }
  ConnectionsAtWork: LongInt;

function TSqliteConnection.MayGoOn: Boolean;
begin
  FPace.Spend(InstructionsPerCallback * ObjectSteps);
  Result := MsUntil(Deadline) > 0;
end;

function OnProgress(Context: Pointer): LongInt; cdecl;
begin
  Result := Ord(not TSqliteConnection(Context).MayGoOn);
end;

{ For the locks of those who are not in the queue: isolated handlers, and other openings of the file. }
function OnBusy(Context: Pointer; Attempts: LongInt): LongInt; cdecl;
const
  MaxPauseMs = 10;
begin
  Result := Ord(MsUntil(TSqliteConnection(Context).Deadline) > 0);
  if Result <> 0 then
    Sleep(Min(Attempts + 1, MaxPauseMs));
end;

function DenyTransactions(Context: Pointer; Action: LongInt; First, Second, Schema, Trigger: PChar): LongInt; cdecl;
begin
  Result := IfThen(Action = SQLITE_TRANSACTION, SQLITE_DENY, SQLITE_OK);
end;

constructor TSqliteConnection.Create(const Settings: TSqliteSettings; OpenBy: TDeadline);
const
  Flags = SQLITE_OPEN_READWRITE or SQLITE_OPEN_CREATE or SQLITE_OPEN_URI or SQLITE_OPEN_NOMUTEX or
    SQLITE_OPEN_PRIVATECACHE;
var
  Floats: TMaskedFloats;
begin
  if IsCopy and (ConnectionsAtWork > 0) then
    raise SqlError(WrongState, 'SQLite was in use when the snapshot for isolated handlers was taken; end all ' +
      'transactions before Start or Listen, and start threads that use it afterwards');
  FSettings := Settings;
  Deadline := OpenBy;
  FStatements := TStatementCache.Create;
  Enter;
  Floats.Enter;
  try
    if sqlite3_open_v2(PChar(Settings.Uri), FDb, Flags, nil) <> SQLITE_OK then
      raise LastError(FDb);
    sqlite3_limit(FDb, SQLITE_LIMIT_LENGTH, Settings.MaxValueBytes);
    sqlite3_busy_handler(FDb, @OnBusy, Self);
    sqlite3_progress_handler(FDb, InstructionsPerCallback, @OnProgress, Self);
    Perform('pragma foreign_keys = on');
    if not Settings.IsInMemory then
      Perform('pragma synchronous = full');
    if not Settings.IsInMemory and not IsReadOnly then
      UseWriteAheadLog;
  finally
    Floats.Leave;
    Leave;
  end;
end;

destructor TSqliteConnection.Destroy;
begin
  SetAtWork(True);
  FStatements.Free;
  sqlite3_close_v2(FDb);
  FDb := nil;
  Leave;
  inherited Destroy;
end;

procedure TSqliteConnection.SetAtWork(Value: Boolean);
begin
  if not IsCopy then
    InterlockedExchangeAdd(ConnectionsAtWork, Ord(Value) - Ord(FIsAtWork));
  FIsAtWork := Value;
end;

procedure TSqliteConnection.Enter;
begin
  SetAtWork(True);
  FPace.Start(Sliced);
end;

procedure TSqliteConnection.Leave;
begin
  if InTransaction then
    Exit;
  if FIsMigrating and (FDb <> nil) and (sqlite3_exec(FDb, 'pragma foreign_keys = on', nil, nil, nil) <> SQLITE_OK) then
    Health := Spoiled;
  FIsMigrating := False;
  if FHasTurn then
    FSettings.Writers.PassTurn;
  FHasTurn := False;
  SetAtWork(False);
end;

procedure TSqliteConnection.TakeTurn;
begin
  if not FHasTurn then
    FSettings.Writers.TakeTurn(Deadline);
  FHasTurn := True;
end;

procedure TSqliteConnection.Perform(const Script: string);
begin
  if sqlite3_exec(FDb, PChar(Script), nil, nil, nil) <> SQLITE_OK then
    raise LastError(FDb);
end;

{ Empty if there is no row. }
function TSqliteConnection.FirstValue(const Sql: string): string;
var
  Statement: TSqliteStatement;
  Found: TResultSet;
  Rows: TRows;
begin
  Found := TResultSet.Create(FSettings.MaxValueBytes);
  Rows := RowsOf(Found);
  Statement := TSqliteStatement.Create(FDb, Sql);
  try
    Statement.Run(nil, Found, @MayGoOn);
  finally
    Statement.Free;
  end;
  Result := '';
  if Rows.Count > 0 then
    Result := Rows[0].Values[0].AsString;
end;

function TSqliteConnection.IsReadOnly: Boolean;
begin
  Result := sqlite3_db_readonly(FDb, 'main') = 1;
end;

{ The change turns a read lock into a write lock. SQLite does not wait for that, since two who did would deadlock. }
procedure TSqliteConnection.UseWriteAheadLog;
var
  Attempts: Integer = 0;
begin
  while Byte(sqlite3_exec(FDb, 'pragma journal_mode = wal', nil, nil, nil)) = SQLITE_BUSY do
  begin
    if OnBusy(Self, Attempts) = 0 then
      raise LastError(FDb);
    Inc(Attempts);
  end;
  if FirstValue('pragma journal_mode = wal') <> 'wal' then
    raise SqlError(FeatureNotSupported, 'it cannot have a write-ahead log; for one in memory, use sqlite::memory:');
end;

function TSqliteConnection.IsQuiet: Boolean;
begin
  Result := True;
end;

function TSqliteConnection.Ping(AnswerBy: TDeadline): Boolean;
begin
  Result := True;
end;

function TSqliteConnection.Run(const Sql: string; const Parameters: TParameters; Rows: TResultSet): Int64;
var
  Statement: TSqliteStatement;
  ChangesBefore: LongInt;
begin
  Enter;
  try
    if FSettings.IsInMemory then
      TakeTurn;
    Statement := TSqliteStatement(FStatements.Find(Sql));
    if Statement = nil then
    begin
      Statement := TSqliteStatement.Create(FDb, Sql);
      FStatements.Add(Sql, Statement);
    end;
    if Statement.Writes then
      TakeTurn;
    ChangesBefore := sqlite3_total_changes(FDb);
    { It would be that of whoever had the connection last, which goes unnoticed until requests overlap. }
    if not InTransaction then
      sqlite3_set_last_insert_rowid(FDb, 0);
    Statement.Run(Parameters, Rows, @MayGoOn);
    { Other statements leave the count of the last one that changed rows. }
    Result := IfThen(sqlite3_total_changes(FDb) = ChangesBefore, 0, sqlite3_changes(FDb));
  finally
    Leave;
  end;
end;

procedure TSqliteConnection.RunScript(const Script: string);
var
  Table: string;
begin
  Enter;
  sqlite3_set_authorizer(FDb, @DenyTransactions, nil);
  try
    Perform(Script);
    Table := FirstValue('select "table" from pragma_foreign_key_check limit 1');
    if Table <> '' then
      raise SqlError(ForeignKeyViolation, 'it leaves a row in %s whose foreign key leads nowhere', [Table]);
  finally
    sqlite3_set_authorizer(FDb, nil, nil);
    Leave;
  end;
end;

{ It takes the write lock at once. One that read first could find that another has written since, and would have to
  fail. }
procedure TSqliteConnection.StartTransaction(Kind: TTransactionKind);
begin
  Enter;
  try
    { A table is changed by copying it and dropping the old one, which would delete the rows that refer to it. }
    FIsMigrating := Kind = MigrationTransaction;
    if FIsMigrating then
      Perform('pragma foreign_keys = off');
    if IsReadOnly then
      Run('begin', nil, nil)
    else
      Run('begin immediate', nil, nil);
  finally
    Leave;
  end;
end;

procedure TSqliteConnection.Commit;
begin
  Run('commit', nil, nil);
end;

procedure TSqliteConnection.Rollback;
begin
  Run('rollback', nil, nil);
end;

function TSqliteConnection.InTransaction: Boolean;
begin
  Result := (FDb <> nil) and not sqlite3_get_autocommit(FDb);
end;

end.
