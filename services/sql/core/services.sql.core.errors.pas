{ The errors of Anoa.Sql, and the SQLSTATEs that it gives its own: the standard's, or else PostgreSQL's. }
unit Services.Sql.Core.Errors;

{$include anoa.inc}

interface

uses
  SysUtils;

type
  ESqlError = class(Exception)
  private
    FSqlState: string;
  public
    { Five characters, of which the first two are the class. }
    property SqlState: string read FSqlState;
  end;

  { The database could not be reached, or did not answer in time. A statement that was sent may have run. }
  ESqlUnavailable = class(ESqlError);

const
  NoData = '02000';
  WrongParameterCount = '07001';
  WrongParameterType = '07006';
  UnableToConnect = '08001';
  ConnectionFailure = '08006';
  FeatureNotSupported = '0A000';
  NullValue = '22002';
  OutOfRange = '22003';
  InvalidDateTime = '22007';
  InvalidCast = '22018';
  CharacterNotInRepertoire = '22021';
  InvalidParameterValue = '22023';
  ForeignKeyViolation = '23503';
  InvalidTransactionState = '25000';
  ReadOnlyTransaction = '25006';
  NoActiveTransaction = '25P01';
  FailedTransaction = '25P02';
  InvalidStatementName = '26000';
  InvalidTermination = '2D000';
  Deadlock = '40P01';
  SyntaxError = '42601';
  AmbiguousColumn = '42702';
  UndefinedColumn = '42703';
  TooManyConnections = '53300';
  LimitExceeded = '54000';
  WrongState = '55000';
  LockNotAvailable = '55P03';
  QueryCanceled = '57014';
  IoError = '58030';
  InternalError = 'XX000';

{ Its class follows from the state. }
function SqlError(const State, Message: string): ESqlError; overload;
function SqlError(const State, Pattern: string; const Arguments: array of const): ESqlError; overload;
function TimeoutError: ESqlError;
function OwnTransactionError: ESqlError;

implementation

function SqlError(const State, Message: string): ESqlError;
const
  ConnectionExceptions = '08';
  OperatorInterventions = '57';
begin
  if State.StartsWith(ConnectionExceptions) or State.StartsWith(OperatorInterventions) or
    (State = TooManyConnections) or (State = LockNotAvailable) then
    Result := ESqlUnavailable.Create('')
  else
    Result := ESqlError.Create('');
  Result.Message := Message + ' (SQLSTATE ' + State + ')';
  Result.FSqlState := State;
end;

function SqlError(const State, Pattern: string; const Arguments: array of const): ESqlError;
begin
  Result := SqlError(State, Format(Pattern, Arguments));
end;

function TimeoutError: ESqlError;
begin
  Result := SqlError(QueryCanceled, 'the statement did not finish in time');
end;

function OwnTransactionError: ESqlError;
begin
  Result := SqlError(InvalidTermination, 'it is run in a transaction already, so remove its BEGIN and COMMIT');
end;

end.
