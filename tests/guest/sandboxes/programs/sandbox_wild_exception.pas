{ An exception that can be neither described nor freed ends only its handler. }
program SandboxWildException;

uses
  SysUtils, BaseUnix, GuestChecks, IsolatedCalls;

procedure Handle;
var
  Failure: Exception;
begin
  Failure := Exception.Create('');
  if FpRmdir('/tmp/message') = 0 then
    PPointer(Failure)[1] := Pointer($123456789000)
  else if FpRmdir('/tmp/class') = 0 then
    PPointer(Failure)[0] := Pointer($123456789000)
  else
    Exit;
  raise Failure;
end;

begin
  StartIsolated(@Handle);
  FpMkdir('/tmp/message', &755);
  FpMkdir('/tmp/class', &755);
  Check(not RunIsolated and not RunIsolated, 'both are ended');
  Check(RunIsolated, 'the next is served');
  WriteLn('finished');
end.
