{ A thread waits for a lock until the file that holds it is closed. }
program FilesLockWait;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, SysUtils, Unix, Anoa.Cores, FileChecks;

var
  Asked: Boolean;

procedure WriteUnderLock(Text: Pointer);
var
  Handle: THandle;
begin
  Handle := FpOpen('locked', O_WRONLY or O_APPEND, 0);
  { This is the file system's core, so no other call gets in between here and the wait. }
  Asked := True;
  Assert(FpFlock(Handle, LOCK_EX) = 0);
  FileWrite(Handle, Text^, StrLen(PChar(Text)));
  FileClose(Handle);
end;

procedure CheckWaitingForALock;
var
  Handle: THandle;
  Waiter: TTask;
begin
  Handle := FileCreate('locked', fmShareExclusive, &644);
  Asked := False;
  Waiter := Spawn(0, @WriteUnderLock, PChar('second'));
  while not Asked do
    Yield;
  FileWrite(Handle, PChar('first ')^, 6);
  FileClose(Handle);
  Waiter.Join;
  Assert((Contents('locked') = 'first second') and DeleteFile('locked'));
end;

begin
  RunInEachFolder(@CheckWaitingForALock);
end.
