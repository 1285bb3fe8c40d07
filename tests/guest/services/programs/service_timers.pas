{ A timer fires as it was last set, never overlaps itself, and survives an exception. }
program ServiceTimers;

uses
  SysUtils, Anoa.Service, GuestChecks, ServiceChecks;

var
  Ticks, Ticking: Integer;
  Timer: TServiceTimer;

procedure SlowTick;
begin
  Inc(Ticking);
  Check(Ticking = 1, 'a timer''s handler does not overlap itself');
  Sleep(5);
  Dec(Ticking);
  Inc(Ticks);
  if Ticks = 2 then
    raise Exception.Create('a bad tick');
  if Ticks = 5 then
    FreeAndNil(Timer);
end;

var
  Began: QWord;

function Ticked: Boolean;
begin
  Result := Ticks > 0;
end;

function Freed: Boolean;
begin
  Result := Timer = nil;
end;

begin
  Timer := TServiceTimer.Create(@SlowTick);
  Timer.After(0);
  Timer.Cancel;
  Sleep(20);
  Check(Ticks = 0, 'a cancelled timer is silent');
  Began := GetTickCount64;
  Timer.After(1);
  Timer.After(50);
  WaitUntil(@Ticked, 'a timer fires');
  Check(GetTickCount64 - Began >= 50, 'at its latest setting');
  Sleep(70);
  Check(Ticks = 1, 'and once');
  Timer.Every(1);
  WaitUntil(@Freed, 'a timer repeats, also after an exception');
  Sleep(20);
  Check(Ticks = 5, 'until its handler frees it');
  WriteLn('finished');
end.
