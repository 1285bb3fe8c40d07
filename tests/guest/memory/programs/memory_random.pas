{ Mappings behave as Linux's do, and leak nothing. With an argument, in a sandbox, twice. }
program MemoryRandom;

uses
  GuestChecks, IsolatedCalls, RandomMappings;

begin
  if ParamCount = 0 then
    RunWithoutLeaks([@MakeRandomCalls])
  else
  begin
    StartIsolated(@MakeRandomCalls, 100000);
    Check(RunIsolated and RunIsolated, 'the handler returns');
    WriteLn('finished');
  end;
end.
