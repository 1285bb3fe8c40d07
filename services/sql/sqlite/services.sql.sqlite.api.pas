{ The part of sqlite3.h that Anoa uses. Free Pascal's own binding is in a package that a build would otherwise not
  need. }
unit Services.Sql.Sqlite.Api;

{$include anoa.inc}
{$calling cdecl}

interface

const
  Lib = 'sqlite3';

  SQLITE_OK = 0;
  SQLITE_ERROR = 1;
  SQLITE_BUSY = 5;
  SQLITE_LOCKED = 6;
  SQLITE_NOMEM = 7;
  SQLITE_READONLY = 8;
  SQLITE_INTERRUPT = 9;
  SQLITE_IOERR = 10;
  SQLITE_CORRUPT = 11;
  SQLITE_FULL = 13;
  SQLITE_CANTOPEN = 14;
  SQLITE_TOOBIG = 18;
  SQLITE_CONSTRAINT = 19;
  SQLITE_MISMATCH = 20;
  SQLITE_AUTH = 23;
  SQLITE_NOTADB = 26;
  SQLITE_ROW = 100;
  SQLITE_DONE = 101;
  SQLITE_CONSTRAINT_CHECK = SQLITE_CONSTRAINT or 1 shl 8;
  SQLITE_CONSTRAINT_FOREIGNKEY = SQLITE_CONSTRAINT or 3 shl 8;
  SQLITE_CONSTRAINT_NOTNULL = SQLITE_CONSTRAINT or 5 shl 8;
  SQLITE_CONSTRAINT_PRIMARYKEY = SQLITE_CONSTRAINT or 6 shl 8;
  SQLITE_CONSTRAINT_UNIQUE = SQLITE_CONSTRAINT or 8 shl 8;
  SQLITE_CONSTRAINT_ROWID = SQLITE_CONSTRAINT or 10 shl 8;

  SQLITE_OPEN_READWRITE = $2;
  SQLITE_OPEN_CREATE = $4;
  SQLITE_OPEN_URI = $40;
  SQLITE_OPEN_NOMUTEX = $8000;
  SQLITE_OPEN_PRIVATECACHE = $40000;

  SQLITE_INTEGER = 1;
  SQLITE_FLOAT = 2;
  SQLITE_TEXT = 3;
  SQLITE_BLOB = 4;
  SQLITE_UTF8 = 1;
  SQLITE_LIMIT_LENGTH = 0;
  SQLITE_DENY = 1;
  SQLITE_TRANSACTION = 22;
  SQLITE_STATIC = nil;

type
  PDatabase = type Pointer;
  PStatement = type Pointer;
  TProgressHandler = function(Context: Pointer): LongInt;
  TBusyHandler = function(Context: Pointer; Attempts: LongInt): LongInt;
  TAuthorizer = function(Context: Pointer; Action: LongInt; First, Second, Schema, Trigger: PChar): LongInt;

function sqlite3_open_v2(Name: PChar; out Db: PDatabase; Flags: LongInt; Vfs: PChar): LongInt; external Lib;
function sqlite3_close_v2(Db: PDatabase): LongInt; external Lib;
function sqlite3_db_readonly(Db: PDatabase; Schema: PChar): LongInt; external Lib;
function sqlite3_limit(Db: PDatabase; Id, Value: LongInt): LongInt; external Lib;
function sqlite3_busy_handler(Db: PDatabase; Handler: TBusyHandler; Context: Pointer): LongInt; external Lib;
procedure sqlite3_progress_handler(Db: PDatabase; Steps: LongInt; Handler: TProgressHandler; Context: Pointer);
  external Lib;
function sqlite3_set_authorizer(Db: PDatabase; Authorizer: TAuthorizer; Context: Pointer): LongInt; external Lib;
function sqlite3_exec(Db: PDatabase; Sql: PChar; Callback, Context, Message: Pointer): LongInt; external Lib;
function sqlite3_get_autocommit(Db: PDatabase): LongBool; external Lib;
procedure sqlite3_set_last_insert_rowid(Db: PDatabase; Id: Int64); external Lib;
function sqlite3_changes(Db: PDatabase): LongInt; external Lib;
function sqlite3_total_changes(Db: PDatabase): LongInt; external Lib;
function sqlite3_extended_errcode(Db: PDatabase): LongInt; external Lib;
function sqlite3_errmsg(Db: PDatabase): PChar; external Lib;
function sqlite3_soft_heap_limit64(Bytes: Int64): Int64; external Lib;

function sqlite3_prepare_v2(Db: PDatabase; Sql: PChar; Count: LongInt; out Statement: PStatement;
  out Tail: PChar): LongInt; external Lib;
function sqlite3_finalize(Statement: PStatement): LongInt; external Lib;
function sqlite3_stmt_readonly(Statement: PStatement): LongBool; external Lib;
function sqlite3_step(Statement: PStatement): LongInt; external Lib;
function sqlite3_reset(Statement: PStatement): LongInt; external Lib;

function sqlite3_bind_parameter_count(Statement: PStatement): LongInt; external Lib;
function sqlite3_bind_parameter_name(Statement: PStatement; Index: LongInt): PChar; external Lib;
function sqlite3_bind_null(Statement: PStatement; Index: LongInt): LongInt; external Lib;
function sqlite3_bind_int64(Statement: PStatement; Index: LongInt; Value: Int64): LongInt; external Lib;
function sqlite3_bind_double(Statement: PStatement; Index: LongInt; Value: Double): LongInt; external Lib;
function sqlite3_bind_text64(Statement: PStatement; Index: LongInt; Text: PChar; Count: QWord; Release: Pointer;
  Encoding: Byte): LongInt; external Lib;
function sqlite3_bind_blob64(Statement: PStatement; Index: LongInt; Bytes: PChar; Count: QWord;
  Release: Pointer): LongInt; external Lib;
function sqlite3_clear_bindings(Statement: PStatement): LongInt; external Lib;

function sqlite3_column_count(Statement: PStatement): LongInt; external Lib;
function sqlite3_column_name(Statement: PStatement; Column: LongInt): PChar; external Lib;
function sqlite3_column_decltype(Statement: PStatement; Column: LongInt): PChar; external Lib;
function sqlite3_column_type(Statement: PStatement; Column: LongInt): LongInt; external Lib;
function sqlite3_column_int64(Statement: PStatement; Column: LongInt): Int64; external Lib;
function sqlite3_column_double(Statement: PStatement; Column: LongInt): Double; external Lib;
function sqlite3_column_text(Statement: PStatement; Column: LongInt): PChar; external Lib;
function sqlite3_column_blob(Statement: PStatement; Column: LongInt): PChar; external Lib;
function sqlite3_column_bytes(Statement: PStatement; Column: LongInt): LongInt; external Lib;

implementation

end.
