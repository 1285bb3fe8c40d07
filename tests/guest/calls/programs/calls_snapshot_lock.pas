{ A lock goes when the program closes its file, although a snapshot still holds that. }
program CallsSnapshotLock;

uses
  BaseUnix, Unix, GuestChecks, IsolatedCalls;

var
  Holder, Second: LongInt;

procedure ReadThroughSnapshot;
var
  Letter: Char = ' ';
begin
  Check((FpPRead(Holder, @Letter, 1, 0) = 1) and (Letter = 'x'), 'the snapshot''s file is still open');
end;

begin
  Holder := FpOpen(PChar('/tmp/file'), O_RDWR or O_CREAT, &644);
  Check((FpWrite(Holder, PChar('x'), 1) = 1) and (FpFlock(Holder, LOCK_EX) = 0), 'a locked file');
  StartIsolated(@ReadThroughSnapshot);
  Second := FpOpen(PChar('/tmp/file'), O_RDWR, 0);
  Check(RunIsolated and (FpFlock(Second, LOCK_EX or LOCK_NB) = -1), 'a handler leaves the lock alone');
  FpClose(Holder);
  CheckEqual(FpFlock(Second, LOCK_EX), 0, 'the lock has gone');
  Check(RunIsolated, 'the handler returns');
  WriteLn('finished');
end.
