{ Keeps SQLite's random() and randomblob() from repeating between isolated handlers, whichever unit has loaded it. }
{%link-when unit anoa.sql.sqlite sqlite3 sqlite3dyn}
unit Services.Sql.Sqlite.Reseeding;

{$include anoa.inc}

interface

implementation

uses
  Dl, Anoa.Service;

procedure Reseed;
type
  TRandomness = procedure(Count: LongInt; Buffer: Pointer); cdecl;
const
  RTLD_NOLOAD = 4;
var
  Handle: Pointer;
begin
  Handle := dlopen('libsqlite3.so.0', RTLD_LAZY or RTLD_NOLOAD);
  { Asked for no bytes, it takes a new seed when it is next used. }
  if Handle <> nil then
    TRandomness(dlsym(Handle, 'sqlite3_randomness'))(0, nil);
end;

initialization
  OnFreshCopy(@Reseed);
end.
