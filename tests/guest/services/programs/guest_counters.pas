{ TCounters: each core adds to its own, all are summed, and no number reaches outside them. }
program Guest_Counters;

uses
  SysUtils, Anoa.Cores, Anoa.Guest, GuestChecks;

var
  Counters, Unmade: TCounters;

procedure AddHere;
var
  Index: Integer;
begin
  for Index := 0 to MaxCounters - 1 do
    Counters.Add(Index, Index * (CurrentCore + 1));
  CheckEqual(Counters.Local(7), 7 * (CurrentCore + 1), 'a core''s own count');
end;

function IsRefused(Misuse: Integer): Boolean;
begin
  Result := False;
  try
    case Misuse of
      1: Counters.Add(MaxCounters);
      2: Counters.Local(-1);
      3: Counters.Total(MaxCounters);
      4: Unmade.Add(0);
      5: Unmade := TCounters.Create(0);
      6: Unmade := TCounters.Create(MaxCounters + 1);
      7: CoreUsage(CoreCount);
      8: CoreUsage(-1);
    end;
  except
    on EArgumentOutOfRangeException do
      Result := True;
  end;
end;

var
  Index: Integer;
begin
  Counters := TCounters.Create(MaxCounters);
  for Index := 0 to CoreCount - 1 do
    CallOn(Index, @AddHere);
  for Index := 0 to MaxCounters - 1 do
    CheckEqual(Counters.Total(Index), Index * CoreCount * (CoreCount + 1) div 2, 'a total');
  for Index := 1 to 8 do
    Check(IsRefused(Index), 'misuse ' + IntToStr(Index) + ' is refused');
  WriteLn('finished');
end.
