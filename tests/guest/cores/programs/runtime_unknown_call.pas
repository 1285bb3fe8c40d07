{ A system call that the kernel lacks fails each time. }
program RuntimeUnknownCall;

uses
  BaseUnix, GuestChecks;

procedure UnknownCallsFail;
var
  Round: Integer;
begin
  for Round := 1 to 2 do
    Check((FpFork = -1) and (FpGetErrno = ESysENOSYS), 'fork gives ENOSYS');
end;

begin
  RunWithoutLeaks([@UnknownCallsFail]);
end.
