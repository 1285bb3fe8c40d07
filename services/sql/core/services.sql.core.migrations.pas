{ Applies the migrations that a database has not had. Each runs in a transaction with its line in the table
  anoa_migrations, under a lock, so that of two programs that start together only one runs it. }
unit Services.Sql.Core.Migrations;

{$include anoa.inc}

interface

uses
  Services.Sql.Core.Sessions;

{ Gives the number that it applied. }
function ApplyMigrations(Source: TDataSource; const Folder: string; TimeoutMs: Integer): Integer;

implementation

uses
  Services.Sql.Core.Drivers, Services.Sql.Core.Errors, Services.Sql.Core.Rows, Services.Sql.Core.Scripts;

{ The index of the first that the database lacks. It may have more than the folder, as when a deploy is rolled back. }
function FirstPending(Session: TSession; const Scripts: TScripts): SizeInt;
var
  Applied: TRow;
begin
  Session.Execute('create table if not exists anoa_migrations (version bigint primary key, name text not null, ' +
    'checksum text not null, applied_at timestamptz not null default current_timestamp)', []);
  Result := 0;
  for Applied in Session.Query('select version, name, checksum from anoa_migrations order by version limit $1',
    [Length(Scripts)]) do
  begin
    if Applied['version'].AsInt64 <> Scripts[Result].Version then
      raise SqlError(WrongState,
        'the database has had the migration %s where the folder has %s; a new file needs a higher number than all',
        [Applied['name'].AsString, Scripts[Result].Name]);
    if Applied['checksum'].AsString <> Scripts[Result].Checksum then
      raise SqlError(WrongState,
        'the migration %s is not what was applied as %s; restore it, and put the change in a new file',
        [Scripts[Result].Name, Applied['name'].AsString]);
    Inc(Result);
  end;
end;

{ False if none was left. }
function ApplyNext(Source: TDataSource; const Scripts: TScripts; TimeoutMs: Integer): Boolean;
var
  Session: TSession;
  Next: SizeInt;
begin
  Session := TSession.Create(Source, TimeoutMs);
  try
    Session.StartTransaction(MigrationTransaction);
    Next := FirstPending(Session, Scripts);
    Result := Next < Length(Scripts);
    if Result then
      try
        Session.Execute('insert into anoa_migrations (version, name, checksum) values ($1, $2, $3)',
          [Scripts[Next].Version, Scripts[Next].Name, Scripts[Next].Checksum]);
        Session.RunScript(Scripts[Next].Text);
        Session.Commit;
      except
        on Failure: ESqlError do
        begin
          Failure.Message := 'the migration ' + Scripts[Next].Name + ' failed: ' + Failure.Message;
          raise;
        end;
      end;
  finally
    Session.Free;
  end;
end;

function ApplyMigrations(Source: TDataSource; const Folder: string; TimeoutMs: Integer): Integer;
var
  Scripts: TScripts;
begin
  Scripts := ReadScripts(Folder);
  Result := 0;
  while ApplyNext(Source, Scripts, TimeoutMs) do
    Inc(Result);
end;

end.
