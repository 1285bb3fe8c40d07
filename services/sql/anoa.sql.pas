{ SQL databases. Add Anoa.Sql.Sqlite, Anoa.Sql.Postgres or both to the program's uses. Nothing here needs freeing but
  JSON. See docs/sql.md. }
unit Anoa.Sql;

{$include anoa.inc}

interface

uses
  Services.Sql.Core.Errors, Services.Sql.Core.Parameters, Services.Sql.Core.Rows, Services.Sql.Core.Sessions;

type
  ESqlError = Services.Sql.Core.Errors.ESqlError;
  ESqlUnavailable = Services.Sql.Core.Errors.ESqlUnavailable;
  TSqlParameter = Services.Sql.Core.Parameters.TSqlParameter;
  TSqlValue = Services.Sql.Core.Rows.TSqlValue;
  TRow = Services.Sql.Core.Rows.TRow;
  TRows = Services.Sql.Core.Rows.TRows;

  { It holds a connection until Commit or Rollback. When its last variable goes out of scope, it rolls back. }
  TTransaction = record
  private
    FOwner: IUnknown;
    FSession: TSession;
    function Session: TSession;
  public
    function Execute(const Sql: string): Int64; overload;
    function Execute(const Sql: string; const Parameters: array of TSqlParameter): Int64; overload;
    function Query(const Sql: string): TRows; overload;
    function Query(const Sql: string; const Parameters: array of TSqlParameter): TRows; overload;
    { It ends the transaction, also if it raises. }
    procedure Commit;
    { Does nothing if the transaction has ended, or has not begun. }
    procedure Rollback;
  end;

  { Any handler or thread, on any core, may call it at the same time: each call borrows a connection from its core's
    pool. No statement that may have run is sent again. }
  TDatabase = record
  private
    FOwner: IUnknown;
    FSource: TDataSource;
    FTimeoutMs: Integer;
    function Source: TDataSource;
    function NewSession: TTransaction;
  public
    { Runs one statement, with the values bound to $1, $2 and so on. Gives the number of rows that it changed. }
    function Execute(const Sql: string): Int64; overload;
    function Execute(const Sql: string; const Parameters: array of TSqlParameter): Int64; overload;
    { The same, for its rows. All of them have arrived when it returns. }
    function Query(const Sql: string): TRows; overload;
    function Query(const Sql: string; const Parameters: array of TSqlParameter): TRows; overload;
    function StartTransaction: TTransaction;
    { The same database and pools, with another time for each call. }
    function WithTimeout(TimeoutMs: Integer): TDatabase;
    { Applies the folder's numbered .sql files that the database has not had, and gives their number. }
    function Migrate(const Folder: string; TimeoutMs: Integer = 600000): Integer;
  end;

{ The URL is sqlite:FILE, sqlite::memory: or postgres://USER:PASSWORD@HOST/DATABASE. A file is opened at once, a server
  at the first call. TimeoutMs is for a whole call: the wait for a connection, connecting, and the statement. }
function OpenDatabase(const Url: string; TimeoutMs: Integer = 30000; ConnectionsPerCore: Integer = 16;
  MaxResultBytes: Integer = 16 * 1024 * 1024): TDatabase;

implementation

uses
  Services.Sql.Core.Drivers, Services.Sql.Core.Migrations;

function Positive(Value: Integer; const Name: string): Integer;
begin
  if Value < 1 then
    raise SqlError(InvalidParameterValue, '%s is %d, and must be at least 1', [Name, Value]);
  Result := Value;
end;

function TTransaction.Session: TSession;
begin
  if FOwner = nil then
    raise SqlError(NoActiveTransaction, 'the transaction has not begun; get it from StartTransaction');
  Result := FSession;
end;

function TTransaction.Execute(const Sql: string): Int64;
begin
  Result := Execute(Sql, []);
end;

function TTransaction.Execute(const Sql: string; const Parameters: array of TSqlParameter): Int64;
begin
  Result := Session.Execute(Sql, Parameters);
end;

function TTransaction.Query(const Sql: string): TRows;
begin
  Result := Query(Sql, []);
end;

function TTransaction.Query(const Sql: string; const Parameters: array of TSqlParameter): TRows;
begin
  Result := Session.Query(Sql, Parameters);
end;

procedure TTransaction.Commit;
begin
  Session.Commit;
end;

procedure TTransaction.Rollback;
begin
  if FOwner <> nil then
    FSession.Rollback;
end;

function TDatabase.Source: TDataSource;
begin
  if FOwner = nil then
    raise SqlError(WrongState, 'the database is not open; get it from OpenDatabase');
  Result := FSource;
end;

{ Until it is told to start a transaction, it runs each statement by itself. }
function TDatabase.NewSession: TTransaction;
begin
  Result.FSession := TSession.Create(Source, FTimeoutMs);
  Result.FOwner := Result.FSession;
end;

function TDatabase.Execute(const Sql: string): Int64;
begin
  Result := Execute(Sql, []);
end;

function TDatabase.Execute(const Sql: string; const Parameters: array of TSqlParameter): Int64;
begin
  Result := NewSession.Execute(Sql, Parameters);
end;

function TDatabase.Query(const Sql: string): TRows;
begin
  Result := Query(Sql, []);
end;

function TDatabase.Query(const Sql: string; const Parameters: array of TSqlParameter): TRows;
begin
  Result := NewSession.Query(Sql, Parameters);
end;

function TDatabase.StartTransaction: TTransaction;
begin
  Result := NewSession;
  Result.FSession.StartTransaction(OrdinaryTransaction);
end;

function TDatabase.WithTimeout(TimeoutMs: Integer): TDatabase;
begin
  Positive(TimeoutMs, 'TimeoutMs');
  Result := Self;
  Result.FTimeoutMs := TimeoutMs;
end;

function TDatabase.Migrate(const Folder: string; TimeoutMs: Integer): Integer;
begin
  Result := ApplyMigrations(Source, Folder, Positive(TimeoutMs, 'TimeoutMs'));
end;

function OpenDatabase(const Url: string; TimeoutMs, ConnectionsPerCore, MaxResultBytes: Integer): TDatabase;
begin
  Result.FSource := TDataSource.Create(Url, Positive(TimeoutMs, 'TimeoutMs'),
    Positive(ConnectionsPerCore, 'ConnectionsPerCore'), Positive(MaxResultBytes, 'MaxResultBytes'));
  Result.FOwner := Result.FSource;
  Result.FTimeoutMs := TimeoutMs;
end;

end.
