{ BadCalls from the last core leaks nothing. }
program CallsBad;

uses
  Anoa.Cores, GuestChecks, RegionEnds;

procedure TryCalls;
begin
  TryCallsInGuest(False);
end;

procedure TryOnLastCore;
begin
  CallOn(CoreCount - 1, @TryCalls);
end;

begin
  RunWithoutLeaks([@TryOnLastCore]);
end.
