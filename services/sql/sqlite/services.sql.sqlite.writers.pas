{ SQLite allows one writer at a time, and leaves the others to poll, so that one of them can starve. Here the writers of
  all cores wait in line instead, first come first served. }
unit Services.Sql.Sqlite.Writers;

{$include anoa.inc}

interface

uses
  Services.Deadlines, Services.Lines;

type
  TWriterQueue = class
  strict private
    FLock: TRTLCriticalSection;
    FLine: TLine;
    FHolder: TThreadID;
  public
    constructor Create;
    destructor Destroy; override;
    { Raises ESqlError if the turn does not come in time, or never can. }
    procedure TakeTurn(Deadline: TDeadline);
    procedure PassTurn;
  end;

implementation

uses
  Services.Sql.Core.Errors;

constructor TWriterQueue.Create;
begin
  InitCriticalSection(FLock);
end;

destructor TWriterQueue.Destroy;
begin
  DoneCriticalSection(FLock);
  inherited Destroy;
end;

procedure TWriterQueue.TakeTurn(Deadline: TDeadline);
begin
  EnterCriticalSection(FLock);
  try
    if FHolder = GetCurrentThreadId then
      raise SqlError(Deadlock,
        'this would wait for the caller''s own transaction; call the transaction''s Execute or Query, or end it first');
    if not FLine.Take(1, Deadline, @FLock) then
      raise SqlError(LockNotAvailable, 'others kept writing to the database until the time was up');
    FHolder := GetCurrentThreadId;
  finally
    LeaveCriticalSection(FLock);
  end;
end;

procedure TWriterQueue.PassTurn;
begin
  EnterCriticalSection(FLock);
  FHolder := Default(TThreadID);
  FLine.Release;
  LeaveCriticalSection(FLock);
end;

end.
