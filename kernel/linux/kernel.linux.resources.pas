{ The system calls with which C asks what the process may use, and what it has used. }
unit Kernel.Linux.Resources;

{%link-when unit rtl.libc}
{$include kernel.inc}

interface

implementation

uses
  Kernel.Base.Errno, Kernel.Linux.Clocks, Kernel.Linux.Process, Kernel.Linux.Table;

function SysPrlimit(Process: LongInt; Resource: LongWord; Wanted, Former: Pointer): TResult;
begin
  Result := Success;
  if (Wanted <> nil) or (Process <> 0) and (Process <> SysGetpid) then
    Result := -EPERM
  else if Former <> nil then
    Result := SysGetrlimit(Resource, Former);
end;

initialization
  SupplyCall('prlimit64', @SysPrlimit);
  SupplyCall('clock_nanosleep', @SysClockNanosleep);
end.
