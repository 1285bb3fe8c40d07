{ Calls that the table lacks, or that need a unit which this program does not use, each twice. }
program CallsMissing;

uses
  BaseUnix, Syscall, GuestChecks;

const
  Numbers: array of Int64 = (syscall_nr_ptrace, syscall_nr_socket, 334, 335, -1);
var
  Number: Int64;
  Round: Integer;
begin
  for Round := 1 to 2 do
    for Number in Numbers do
      Check((Do_SysCall(Number) = -1) and (FpGetErrno = ESysENOSYS), 'the call gives ENOSYS');
  WriteLn('finished');
end.
