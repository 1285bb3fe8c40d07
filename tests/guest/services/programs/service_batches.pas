{ A batch of events ends early when its handlers are slow. }
program ServiceBatches;

uses
  SysUtils, Anoa.Cores, Anoa.Service, GuestChecks;

var
  Ticks: Integer;

procedure ComputingTick;
var
  Began: QWord;
begin
  Began := GetTickCount64;
  repeat
  until GetTickCount64 - Began > 15;
  Inc(Ticks);
end;

const
  Handlers = 12;
var
  Index, Before: Integer;
begin
  for Index := 1 to Handlers do
    TServiceTimer.Create(@ComputingTick).After(0);
  repeat
    Before := Ticks;
    Yield;
    Check(Ticks - Before <= 2, 'the rest of the core has a turn between slow handlers');
  until Ticks = Handlers;
  WriteLn('finished');
end.
