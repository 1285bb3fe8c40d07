{ Statements and transactions on a connection to PostgreSQL. }
unit Services.Sql.Postgres.Connections;

{$include anoa.inc}

interface

uses
  Services.Deadlines, Services.Sql.Core.Drivers, Services.Sql.Core.Parameters, Services.Sql.Core.Results,
  Services.Sql.Core.Statements, Services.Sql.Postgres.Api, Services.Sql.Postgres.Exchanges,
  Services.Sql.Postgres.Values;

type
  TPostgresConnection = class(TPostgresLink)
  strict private type
    TPrepared = class(TStatement)
      Owner: TPostgresConnection;
      Name: string;
      Types: TOids;
      GivesRows: Boolean;
      destructor Destroy; override;
    end;
  strict private
    FStatements: TStatementCache;
    FPreparedCount: Int64;
    procedure Deallocate;
    function Prepare(const Sql, Key: string; const Parameters: TParameters): TPrepared;
    function Execute(Statement: TPrepared; const Sql: string; const Parameters: TParameters; Rows: TResultSet): Int64;
  private
    { The commands that free on the server what has left the cache. }
    FDeallocations: string;
  public
    constructor Create(Conn: PGconn; MaxRowBytes: Integer; OpenBy: TDeadline);
    destructor Destroy; override;
    function Run(const Sql: string; const Parameters: TParameters; Rows: TResultSet): Int64; override;
    procedure RunScript(const Script: string); override;
    procedure StartTransaction(Kind: TTransactionKind); override;
    procedure Commit; override;
    procedure Rollback; override;
  end;

implementation

uses
  SysUtils, Services.Sql.Core.Errors;

destructor TPostgresConnection.TPrepared.Destroy;
begin
  if Name <> '' then
    Owner.FDeallocations := Owner.FDeallocations + 'deallocate ' + Name + ';';
  inherited Destroy;
end;

constructor TPostgresConnection.Create(Conn: PGconn; MaxRowBytes: Integer; OpenBy: TDeadline);
begin
  inherited Create(Conn, MaxRowBytes);
  Deadline := OpenBy;
  FStatements := TStatementCache.Create;
  if not string(PQparameterStatus(Conn, 'DateStyle')).StartsWith('ISO') then
    Perform('set datestyle = iso');
end;

destructor TPostgresConnection.Destroy;
begin
  FStatements.Free;
  inherited Destroy;
end;

procedure TPostgresConnection.Deallocate;
var
  Commands: string;
begin
  if (FDeallocations = '') or (PQtransactionStatus(FConn) = PQTRANS_INERROR) then
    Exit;
  Commands := FDeallocations;
  FDeallocations := '';
  try
    Perform(Commands);
  except
    { The program has freed them itself. }
    on Failure: ESqlError do
      if (Failure.SqlState <> InvalidStatementName) or InTransaction then
        raise;
  end;
end;

function TPostgresConnection.Prepare(const Sql, Key: string; const Parameters: TParameters): TPrepared;
var
  Statement: TPrepared;
  Name: string;
  Declared: TOids;

  procedure Describe(Answer: PGresult);
  var
    Index: Integer;
  begin
    SetLength(Statement.Types, PQnparams(Answer));
    for Index := 0 to High(Statement.Types) do
      Statement.Types[Index] := PQparamtype(Answer, Index);
    Statement.GivesRows := PQnfields(Answer) > 0;
  end;

begin
  Deallocate;
  Inc(FPreparedCount);
  { Behind a pooling proxy, the statements of several connections may meet in one session. }
  Name := Format('anoa_%d_%d', [Int64(PQbackendPID(FConn)), FPreparedCount]);
  Declared := DeclaredTypes(Parameters);
  { Left to count the parameters itself, the server tells of a surplus. }
  while (Declared <> nil) and (Declared[High(Declared)] = 0) do
    SetLength(Declared, High(Declared));
  Statement := TPrepared.Create;
  try
    Statement.Owner := Self;
    Finish(PQsendPrepare(FConn, PChar(Name), PChar(Sql), Length(Declared), POid(Declared)), Length(Sql));
    Statement.Name := Name;
    Finish(PQsendDescribePrepared(FConn, PChar(Name)), 0, @Describe);
  except
    Statement.Free;
    raise;
  end;
  FStatements.Add(Key, Statement);
  Result := Statement;
end;

function TPostgresConnection.Execute(Statement: TPrepared; const Sql: string; const Parameters: TParameters;
  Rows: TResultSet): Int64;
var
  Binding: TBinding;
  Sent: Boolean;
  Changed: Int64 = 0;
  Size, Part: SizeInt;

  procedure Collect(Answer: PGresult);
  begin
    if Rows <> nil then
      AddRows(Rows, Answer);
    if (PQcmdStatus(Answer)^ <> #0) and (StrLComp(PQcmdStatus(Answer), 'SELECT', Length('SELECT')) <> 0) then
      Changed := StrToInt64Def(PQcmdTuples(Answer), 0);
  end;

begin
  Binding := TBinding.Create(Parameters, Statement.Types);
  { A prepared statement fails once its columns have changed, and that would be the end of a transaction. }
  if Statement.GivesRows and InTransaction then
    Sent := PQsendQueryParams(FConn, PChar(Sql), Length(Parameters), POid(Binding.Types), PPChar(Binding.Values),
      PLongInt(Binding.Lengths), PLongInt(Binding.Formats), 0)
  else
    Sent := PQsendQueryPrepared(FConn, PChar(Statement.Name), Length(Parameters), PPChar(Binding.Values),
      PLongInt(Binding.Lengths), PLongInt(Binding.Formats), 0);
  PQsetSingleRowMode(FConn);
  Size := Length(Sql);
  for Part in Binding.Lengths do
    Inc(Size, Part);
  Finish(Sent, Size, @Collect);
  Result := Changed;
end;

{ The same text is another statement when other parameters are bytes. }
function KeyOf(const Sql: string; const Parameters: TParameters): string;
var
  Index: SizeInt;
begin
  Result := Sql;
  for Index := 0 to High(Parameters) do
    if Parameters[Index].Kind = BytesParameter then
      Result := Result + #0 + IntToStr(Index);
end;

{ A change of the schema can outdate a statement's columns (0A000) or its parameters' types (classes 42 and 22). }
function MayBeOutdated(const State: string): Boolean;
begin
  Result := (State = FeatureNotSupported) or (State = InvalidStatementName) or State.StartsWith('42') or
    State.StartsWith('22');
end;

function TPostgresConnection.Run(const Sql: string; const Parameters: TParameters; Rows: TResultSet): Int64;
var
  Key: string;
  Statement: TPrepared;
  WasInTransaction: Boolean;
begin
  Key := KeyOf(Sql, Parameters);
  Statement := TPrepared(FStatements.Find(Key));
  WasInTransaction := InTransaction;
  FFailedUnrun := False;
  if Statement <> nil then
    try
      Exit(Execute(Statement, Sql, Parameters, Rows));
    except
      on Failure: ESqlError do
      begin
        if not MayBeOutdated(Failure.SqlState) or (Health <> Usable) then
          raise;
        if Failure.SqlState = InvalidStatementName then
          Statement.Name := '';
        FStatements.DropLatest;
        if WasInTransaction or not FFailedUnrun then
          raise;
      end;
    end;
  Result := Execute(Prepare(Sql, Key, Parameters), Sql, Parameters, Rows);
end;

{ PL/pgSQL's EXECUTE takes any number of statements, and refuses those that begin or end a transaction. }
procedure TPostgresConnection.RunScript(const Script: string);
begin
  Run('select set_config(''anoa.script'', $1, true) is null', ParametersOf([Script]), nil);
  try
    Perform('do $$ begin execute current_setting(''anoa.script''); end $$');
  except
    on Failure: ESqlError do
      if (Failure.SqlState = FeatureNotSupported) and Failure.Message.Contains('transaction commands') then
        raise OwnTransactionError
      else
        raise;
  end;
  { What the script has set is not for those who get the connection next. }
  Perform('reset role; reset all; set datestyle = iso');
end;

procedure TPostgresConnection.StartTransaction(Kind: TTransactionKind);
const
  { "anoa" in ASCII. }
  MigrationLock = '1634627425';
begin
  { At a stricter level it would not see what the last holder of the lock has committed. }
  if Kind = MigrationTransaction then
    Perform('begin isolation level read committed; select pg_advisory_xact_lock(' + MigrationLock + ')')
  else
    Perform('begin');
end;

procedure TPostgresConnection.Commit;
begin
  { The server would roll back, and report success. }
  if PQtransactionStatus(FConn) = PQTRANS_INERROR then
    raise SqlError(FailedTransaction, 'a statement of the transaction has failed, so it is rolled back');
  Perform('commit');
end;

procedure TPostgresConnection.Rollback;
begin
  Perform('rollback');
end;

end.
