{ How the kernel explains a failure: what happened, on which core, in which thread, and the way there. }
unit Kernel.Sched.Reports;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Unwind;

procedure Report(const Parts: array of const; const Trace: TBacktrace);

implementation

uses
  Kernel.Base.Cores, Kernel.Base.Text, Kernel.Console, Kernel.Console.Device, Kernel.Sched.Threads;

procedure Report(const Parts: array of const; const Trace: TBacktrace);
var
  Index: Integer;
begin
  LockDevice;
  Log(Parts);
  if CurrentThread = nil then
    WriteErrorLine(['  on core ', CoreIndex, ', while booting'])
  else
    WriteErrorLine(['  on core ', CoreIndex, ', in thread "', CurrentThread^.Name, '"']);
  for Index := 0 to Trace.Count - 1 do
    WriteErrorLine(['  ', Hex(PtrUInt(Trace.Addresses[Index]))]);
  UnlockDevice;
end;

end.
