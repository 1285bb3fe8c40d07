{ BadCalls inside an isolated handler. }
program CallsBadIsolated;

uses
  GuestChecks, IsolatedCalls, RegionEnds;

procedure TryCalls;
begin
  TryCallsInGuest(True);
end;

begin
  StartIsolated(@TryCalls);
  Check(RunIsolated, 'the handler returns');
  WriteLn('finished');
end.
