{ Lines on standard output for a writer that must never wait, such as an access log. }
unit Anoa.Log;

{$include anoa.inc}

interface

{ Sets the log's buffer of 128 KiB aside. Call it once or more, before the first line. }
procedure OpenLog;
{ Writes one line, whose text ends in its line feed. It never waits, and works on any core and in an isolated handler.
  False if the line was dropped, because the reader of the output is too far behind. }
function TryWriteLog(Line: PChar; Count: SizeInt): Boolean;

implementation

uses
  SysUtils, Kernel.Base.Errno, Kernel.Sched.LogQueue;

{$implicitexceptions off}

var
  IsOpen: Boolean;

procedure OpenLog;
begin
  IsOpen := OpenLogQueue;
  if not IsOpen then
    OutOfMemoryError;
end;

function TryWriteLog(Line: PChar; Count: SizeInt): Boolean;
var
  Outcome: TResult = -EINVAL;
begin
  if not IsOpen then
    raise EInvalidOpException.Create('Call OpenLog before TryWriteLog');
  if (Count > 0) and (Line[Count - 1] = #10) then
    Outcome := QueueLine(PByte(Line), Count);
  Result := Outcome = Success;
  if not Result and (Outcome <> -EAGAIN) then
    raise EArgumentException.Create('TryWriteLog takes a line that ends in a line feed');
end;

end.
