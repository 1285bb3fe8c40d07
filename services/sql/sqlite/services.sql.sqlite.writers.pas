{ SQLite allows one writer at a time, and leaves the others to poll, so that one of them can starve. Here the writers of
  all cores wait in line instead, first come first served. }
unit Services.Sql.Sqlite.Writers;

{$include anoa.inc}

interface

uses
  Services.Deadlines;

type
  TWriterQueue = class
  strict private type
    PWaiter = ^TWaiter;
    TWaiter = record
      Next: PWaiter;
      Woken: PRTLEvent;
      HasTurn: Boolean;
    end;
  strict private
    FLock: TRTLCriticalSection;
    FIsTaken: Boolean;
    FHolder: TThreadID;
    FFirst: PWaiter;
    procedure Replace(Old, New: PWaiter);
    function Wait(Deadline: TDeadline): Boolean;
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

{ Nil stands for the end of the line. }
procedure TWriterQueue.Replace(Old, New: PWaiter);
var
  Link: ^PWaiter;
begin
  Link := @FFirst;
  while Link^ <> Old do
    Link := @Link^^.Next;
  Link^ := New;
end;

{ With the lock held, which it lets go of meanwhile. }
function TWriterQueue.Wait(Deadline: TDeadline): Boolean;
var
  Waiter: TWaiter;
begin
  Waiter := Default(TWaiter);
  Waiter.Woken := RTLEventCreate;
  Replace(nil, @Waiter);
  while not Waiter.HasTurn and (MsUntil(Deadline) > 0) do
  begin
    LeaveCriticalSection(FLock);
    RTLEventWaitFor(Waiter.Woken, MsUntil(Deadline));
    EnterCriticalSection(FLock);
  end;
  RTLEventDestroy(Waiter.Woken);
  Result := Waiter.HasTurn;
  if not Result then
    Replace(@Waiter, Waiter.Next);
end;

procedure TWriterQueue.TakeTurn(Deadline: TDeadline);
begin
  EnterCriticalSection(FLock);
  try
    if FHolder = GetCurrentThreadId then
      raise SqlError(Deadlock,
        'this would wait for the caller''s own transaction; call the transaction''s Execute or Query, or end it first');
    if FIsTaken and not Wait(Deadline) then
      raise SqlError(LockNotAvailable, 'others kept writing to the database until the time was up');
    FIsTaken := True;
    FHolder := GetCurrentThreadId;
  finally
    LeaveCriticalSection(FLock);
  end;
end;

procedure TWriterQueue.PassTurn;
begin
  EnterCriticalSection(FLock);
  FHolder := Default(TThreadID);
  FIsTaken := FFirst <> nil;
  if FIsTaken then
  begin
    FFirst^.HasTurn := True;
    RTLEventSetEvent(FFirst^.Woken);
    FFirst := FFirst^.Next;
  end;
  LeaveCriticalSection(FLock);
end;

end.
