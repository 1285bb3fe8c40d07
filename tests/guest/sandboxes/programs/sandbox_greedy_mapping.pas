{ A handler that takes all memory for a mapping, or all its time to populate one, is ended, and the next is served. }
program SandboxGreedyMapping;

uses
  BaseUnix, Kernel.Base.Sizes, GuestChecks, IsolatedCalls;

const
  MAP_POPULATE = $8000;

procedure Handle;
begin
  if FpRmdir('/tmp/greedy') <> 0 then
    Exit;
  if ParamStr(1) = 'touch' then
    FillChar(FpMmap(nil, GiB, PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0)^, GiB, 1)
  else
    FpMmap(nil, TiB, PROT_READ, MAP_PRIVATE or MAP_ANONYMOUS or MAP_POPULATE, -1, 0);
end;

var
  Round: Integer;
begin
  if ParamStr(1) = 'touch' then
    StartIsolated(@Handle)
  else
    StartIsolated(@Handle, 500);
  for Round := 1 to 2 do
  begin
    FpMkdir('/tmp/greedy', &755);
    Check(not RunIsolated, 'it is ended');
    Check(RunIsolated, 'the next is served');
  end;
  WriteLn('finished');
end.
