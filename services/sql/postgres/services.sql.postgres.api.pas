{ The part of libpq-fe.h that Anoa uses. Free Pascal's own binding is of PostgreSQL 8, and cannot prepare a statement
  without blocking, take rows one by one, or parse a URL. }
unit Services.Sql.Postgres.Api;

{$include anoa.inc}
{$calling cdecl}
{$packrecords c}

interface

const
  Lib = 'pq';

  CONNECTION_BAD = 1;
  PGRES_POLLING_FAILED = 0;
  PGRES_POLLING_READING = 1;
  PGRES_POLLING_WRITING = 2;
  PGRES_POLLING_OK = 3;
  PGRES_COPY_OUT = 3;
  PGRES_COPY_IN = 4;
  PGRES_BAD_RESPONSE = 5;
  PGRES_FATAL_ERROR = 7;
  PGRES_COPY_BOTH = 8;
  PQTRANS_IDLE = 0;
  PQTRANS_INERROR = 3;
  PQERRORS_DEFAULT = 1;
  PQERRORS_VERBOSE = 2;
  PG_DIAG_SEVERITY_NONLOCALIZED = Ord('V');
  PG_DIAG_SQLSTATE = Ord('C');
  PG_DIAG_MESSAGE_PRIMARY = Ord('M');
  PG_DIAG_STATEMENT_POSITION = Ord('P');
  PG_DIAG_CONTEXT = Ord('W');
  PG_DIAG_SOURCE_FUNCTION = Ord('R');

  { From pg_type. }
  BOOLOID = 16;
  BYTEAOID = 17;
  INT8OID = 20;
  INT2OID = 21;
  INT4OID = 23;
  OIDOID = 26;
  JSONOID = 114;
  FLOAT4OID = 700;
  FLOAT8OID = 701;
  TIMESTAMPOID = 1114;
  TIMESTAMPTZOID = 1184;
  NUMERICOID = 1700;
  JSONBOID = 3802;

type
  PGconn = type Pointer;
  PGresult = type Pointer;
  PGcancel = type Pointer;
  TOid = Cardinal;
  POid = ^TOid;
  TNoticeReceiver = procedure(Context: Pointer; Notice: PGresult);

  PConninfoOption = ^TConninfoOption;
  TConninfoOption = record
    Keyword, Variable, Compiled, Value, Caption, Display: PChar;
    DisplaySize: LongInt;
  end;

function PQconninfoParse(Url: PChar; out Message: PChar): PConninfoOption; external Lib;
procedure PQconninfoFree(Options: PConninfoOption); external Lib;
procedure PQfreemem(Block: Pointer); external Lib;
function PQconnectStartParams(Keywords, Values: PPChar; ExpandName: LongInt): PGconn; external Lib;
function PQconnectPoll(Conn: PGconn): LongInt; external Lib;
procedure PQfinish(Conn: PGconn); external Lib;
function PQstatus(Conn: PGconn): LongInt; external Lib;
function PQtransactionStatus(Conn: PGconn): LongInt; external Lib;
function PQparameterStatus(Conn: PGconn; Name: PChar): PChar; external Lib;
function PQerrorMessage(Conn: PGconn): PChar; external Lib;
function PQsocket(Conn: PGconn): LongInt; external Lib;
function PQbackendPID(Conn: PGconn): Cardinal; external Lib;
function PQsetErrorVerbosity(Conn: PGconn; Verbosity: LongInt): LongInt; external Lib;
function PQsetNoticeReceiver(Conn: PGconn; Receiver: TNoticeReceiver; Context: Pointer): Pointer; external Lib;
function PQsetnonblocking(Conn: PGconn; Enabled: LongInt): LongInt; external Lib;

function PQsendPrepare(Conn: PGconn; Name, Sql: PChar; Count: LongInt; Types: POid): LongBool; external Lib;
function PQsendDescribePrepared(Conn: PGconn; Name: PChar): LongBool; external Lib;
function PQsendQuery(Conn: PGconn; Sql: PChar): LongBool; external Lib;
function PQsendQueryParams(Conn: PGconn; Sql: PChar; Count: LongInt; Types: POid; Values: PPChar;
  Lengths, Formats: PLongInt; ResultFormat: LongInt): LongBool; external Lib;
function PQsendQueryPrepared(Conn: PGconn; Name: PChar; Count: LongInt; Values: PPChar; Lengths, Formats: PLongInt;
  ResultFormat: LongInt): LongBool; external Lib;
function PQsetSingleRowMode(Conn: PGconn): LongBool; external Lib;
function PQflush(Conn: PGconn): LongInt; external Lib;
function PQconsumeInput(Conn: PGconn): LongBool; external Lib;
function PQisBusy(Conn: PGconn): LongBool; external Lib;
function PQgetResult(Conn: PGconn): PGresult; external Lib;
function PQnotifies(Conn: PGconn): Pointer; external Lib;

function PQgetCancel(Conn: PGconn): PGcancel; external Lib;
function PQcancel(Cancel: PGcancel; Message: PChar; Size: LongInt): LongBool; external Lib;
procedure PQfreeCancel(Cancel: PGcancel); external Lib;

function PQresultStatus(Answer: PGresult): LongInt; external Lib;
function PQresultErrorMessage(Answer: PGresult): PChar; external Lib;
function PQresultErrorField(Answer: PGresult; Field: LongInt): PChar; external Lib;
function PQcmdStatus(Answer: PGresult): PChar; external Lib;
function PQcmdTuples(Answer: PGresult): PChar; external Lib;
function PQnparams(Answer: PGresult): LongInt; external Lib;
function PQparamtype(Answer: PGresult; Index: LongInt): TOid; external Lib;
function PQntuples(Answer: PGresult): LongInt; external Lib;
function PQnfields(Answer: PGresult): LongInt; external Lib;
function PQfname(Answer: PGresult; Column: LongInt): PChar; external Lib;
function PQftype(Answer: PGresult; Column: LongInt): TOid; external Lib;
function PQgetisnull(Answer: PGresult; Row, Column: LongInt): LongBool; external Lib;
function PQgetvalue(Answer: PGresult; Row, Column: LongInt): PChar; external Lib;
function PQgetlength(Answer: PGresult; Row, Column: LongInt): LongInt; external Lib;
function PQunescapeBytea(Text: PChar; out Count: SizeUInt): PChar; external Lib;
procedure PQclear(Answer: PGresult); external Lib;
function PQresultMemorySize(Answer: PGresult): SizeUInt; external Lib;

implementation

end.
