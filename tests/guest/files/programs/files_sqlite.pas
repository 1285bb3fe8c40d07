{ Debian's SQLite in WAL mode. Writers on every core add rows to the database at ParamStr(1), which stays open until
  the file "done" appears beside it. }
program FilesSqlite;

{$mode objfpc}{$H+}

uses
  SysUtils, Sqlite3, Anoa.Cores, GuestChecks;

const
  Rows = 50;

function Run(Database: PSqlite3; const Statement: string): Integer;
begin
  Result := sqlite3_exec(Database, PChar(Statement), nil, nil, nil);
end;

function Connect: PSqlite3;
begin
  CheckEqual(sqlite3_open(PChar(ParamStr(1)), @Result), SQLITE_OK, 'open');
end;

procedure AddRows(Unused: Pointer);
var
  Database: PSqlite3;
  Row: Integer;
begin
  Database := Connect;
  sqlite3_busy_timeout(Database, 60000);
  for Row := 1 to Rows do
    CheckEqual(Run(Database, 'insert into t select count(*), zeroblob(3000) from t'), SQLITE_OK, 'insert');
  sqlite3_close(Database);
end;

var
  Database: PSqlite3;
  Writers: array[0..3] of TTask;
  Index: Integer;
begin
  Database := Connect;
  if Run(Database, 'pragma journal_mode = wal; create table if not exists t (n unique, filler)') = SQLITE_BUSY then
    Halt(5);
  for Index := 0 to High(Writers) do
    Writers[Index] := Spawn(Index mod CoreCount, @AddRows);
  for Index := 0 to High(Writers) do
    Writers[Index].Join;
  WriteLn('written');
  while not FileExists(ExtractFilePath(ParamStr(1)) + 'done') do
    Sleep(10);
  sqlite3_close(Database);
  WriteLn('closed');
  Sleep(600000);
end.
