{ The clocks measure sleep and work. The host judges the time of day. }
program RuntimeClocks;

uses
  SysUtils, DateUtils, BaseUnix, GuestChecks;

{$warn 6058 off: some stock routines are marked inline but cannot be inlined}
procedure SleepTakesItsTime;
var
  Began: QWord;
begin
  Began := GetTickCount64;
  Sleep(30);
  Check(GetTickCount64 - Began >= 30, 'Sleep is not short');
end;

procedure WorkIsTimed;
var
  Before, After: TTms;
  Began: TClock;
  Finish: QWord;
begin
  Began := FpTimes(Before);
  Finish := GetTickCount64 + 60;
  repeat
  until GetTickCount64 >= Finish;
  Check(FpTimes(After) - Began >= 5, 'times tells the time');
  Check(After.tms_utime - Before.tms_utime >= 5, 'and the work');
end;

begin
  WriteLn('time ', DateTimeToUnix(Now));
  RunWithoutLeaks([@SleepTakesItsTime, @WorkIsTimed]);
end.
