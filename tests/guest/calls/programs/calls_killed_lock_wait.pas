{ A handler that waits for a file lock is ended at its time limit, and leaves no lock behind. }
program CallsKilledLockWait;

uses
  BaseUnix, Unix, GuestChecks, IsolatedCalls;

function Locked: LongInt;
begin
  Result := FpOpen(PChar('/tmp/file'), O_RDWR or O_CREAT, &644);
  CheckEqual(FpFlock(Result, LOCK_EX), 0, 'the lock is granted');
end;

procedure WaitForLock;
begin
  Locked;
end;

var
  Holder: LongInt;
begin
  StartIsolated(@WaitForLock, 50);
  Holder := Locked;
  Check(not RunIsolated, 'the handler is ended');
  FpClose(Holder);
  Locked;
  WriteLn('finished');
end.
