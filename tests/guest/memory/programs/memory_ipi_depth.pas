{ Two cores take turns to use most of the memory, one from an ever deeper stack. So its request for pages meets a new
  page of stack at every point, and that fault must not start a second IPI call in the middle of the first. }
program MemoryIpiDepth;

uses
  Anoa.Cores, GuestChecks;

procedure UseMostMemory;
begin
  FreeMem(GetMem(20000000));
end;

function Descend(Depth: Integer): Integer;
begin
  if Depth = 0 then
  begin
    UseMostMemory;
    Exit(0);
  end;
  Result := 1 + Descend(Depth - 1);
end;

var
  Round: Integer;
begin
  for Round := 1 to 300 do
  begin
    CallOn(1, @UseMostMemory);
    CheckEqual(Descend(Round * 513), Round * 513, 'it comes back');
  end;
  WriteLn('finished');
end.
