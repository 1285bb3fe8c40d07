program MemoryRandomOnLinux;

uses
  RandomFileMappings, RandomMappings;

begin
  if ParamCount = 0 then
    MakeRandomCalls
  else
    MakeRandomFileCalls;
end.
