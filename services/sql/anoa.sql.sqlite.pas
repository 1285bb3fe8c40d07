{ Lets OpenDatabase of Anoa.Sql take sqlite:FILE and sqlite::memory:. See docs/sql.md. }
unit Anoa.Sql.Sqlite;

{$include anoa.inc}

interface

implementation

uses
  BaseUnix, Math, SysUtils, Anoa.Guest, Services.Deadlines, Services.Pools, Services.Sql.Core.Drivers,
  Services.Sql.Core.Errors, Services.Sql.Sqlite.Api, Services.Sql.Sqlite.Connections, Services.Sql.Sqlite.Writers;

type
  TSqliteDriver = class(TSqlDriver)
  strict private
    FSettings: TSqliteSettings;
    { It runs nothing. While it is open, a database in memory lasts, and so does the index of a file's log, which
      isolated handlers inherit. }
    FAnchor: TSqliteConnection;
    FProcess: TPid;
  public
    destructor Destroy; override;
    procedure Open(const Address: string; Deadline: TDeadline); override;
    function Connect(Deadline: TDeadline): TPooledConnection; override;
  end;

var
  DatabasesInMemory: LongInt;

{ Connections are opened later too, when the current folder may be another. }
function FileUri(Path: string): string;
begin
  if (Path = '') or (Path[1] = '?') then
    raise SqlError(InvalidParameterValue, 'sqlite: needs the name of a file, or :memory:');
  if Path[1] <> '/' then
    Path := string(IncludeTrailingPathDelimiter(GetCurrentDir)).Replace('%', '%25').Replace('?', '%3F') + Path;
  Result := 'file://' + Path.Replace('#', '%23');
end;

procedure TSqliteDriver.Open(const Address: string; Deadline: TDeadline);
const
  { The limit is also that of a line of the schema. }
  LeastValueBytes = 1024 * 1024;
var
  Path: string;
begin
  Path := Address;
  if Path.StartsWith('//') then
    Delete(Path, 1, Length('//'));
  FSettings.IsInMemory := (Path.TrimLeft('/') + '?').StartsWith(':memory:?', True);
  if FSettings.IsInMemory then
    FSettings.Uri := Format('file:/anoa-%d?vfs=memdb', [InterlockedIncrement(DatabasesInMemory)])
  else
    FSettings.Uri := FileUri(Path);
  FSettings.MaxValueBytes := Max(MaxResultBytes, LeastValueBytes);
  FSettings.Writers := TWriterQueue.Create;
  FProcess := FpGetPid;
  try
    FAnchor := TSqliteConnection.Create(FSettings, Deadline);
    FAnchor.Run('pragma schema_version', nil, nil);
  except
    on Failure: ESqlError do
    begin
      Failure.Message := 'cannot open the SQLite database ' + Path + ': ' + Failure.Message;
      if Failure.SqlState = UnableToConnect then
        Failure.Message := Failure.Message + '. Give the guest its folder with -v, and if that is read-only, end the ' +
          'URL with ?immutable=1';
      raise;
    end;
  end;
end;

destructor TSqliteDriver.Destroy;
begin
  if FProcess = FpGetPid then
    FAnchor.Free;
  FSettings.Writers.Free;
  inherited Destroy;
end;

function TSqliteDriver.Connect(Deadline: TDeadline): TPooledConnection;
begin
  Result := TSqliteConnection.Create(FSettings, Deadline);
end;

initialization
  DriverClasses[SqliteDriver] := TSqliteDriver;
  { Each connection would cache 2 MB of pages, and the pools of a small guest have no room for that. }
  sqlite3_soft_heap_limit64(TotalMemoryBytes div 8);
end.
