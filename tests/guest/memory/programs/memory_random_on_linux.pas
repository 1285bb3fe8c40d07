program MemoryRandomOnLinux;

uses
  RandomMappings;

begin
  MakeRandomCalls;
  WriteLn('finished');
end.
