{ While a handler that has zeroed all globals waits, its core accepts a client and starts a worker for it. }
program SandboxSpoiledGlobals;

uses
  SysUtils, BaseUnix, Anoa.Cores, Kernel.Arch.Layout, Kernel.Base.Time, Kernel.Sched.Threads, GuestChecks,
  IsolatedCalls;

const
  Order = '/tmp/spoil';

procedure Handle;
begin
  if FpRmdir(Order) <> 0 then
    Exit;
  FillChar(ProgramDataStart, PByte(@ProgramDataEnd) - PByte(@ProgramDataStart), 0);
  SleepUntil(Never);
  Sleep(0);
end;

procedure Spoil(Unused: Pointer);
begin
  Check(not RunIsolated, 'the spoiler is ended');
end;

var
  Spoiler: TTask;
begin
  StartIsolated(@Handle, 1000);
  FpMkdir(Order, &755);
  Spoiler := Spawn(0, @Spoil);
  while DirectoryExists(Order) do
    Yield;
  Check(RunIsolated, 'another client is served');
  Spoiler.Join;
  Check(RunIsolated, 'and so is the next');
  WriteLn('finished');
end.
