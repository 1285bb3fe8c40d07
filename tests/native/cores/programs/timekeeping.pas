{ The arithmetic of KVM's clock, and the decisions to set the alarm, against simple models with a fixed seed. }
program Timekeeping;

uses
  Kernel.Arch.PvClock, Kernel.Base.Time, Kernel.Sched.Alarm;

const
  Year = 365 * 24 * 3600 * Second;

{ Small values are as likely as large ones. }
function UpTo(Limit: Int64): Int64;
begin
  Result := Random(Limit) shr Random(56);
end;

{ A counter of 100 MHz to 8 GHz, as KVM would describe it. Extended has the 64 bits that it takes to judge the results. }
function RandomClock(out NanosecondsPerCycle: Extended): TTimeInfo;
var
  Fraction: Extended;
begin
  Result := Default(TTimeInfo);
  Result.Cycles := UpTo(High(Int64) div 2);
  Result.Nanoseconds := UpTo(10 * Year);
  Fraction := 1e6 / Extended(100000 + Random(7900000));
  NanosecondsPerCycle := 1;
  while (Fraction >= 1) or (Fraction < 0.5) do
    if Fraction >= 1 then
    begin
      Fraction := Fraction / 2;
      NanosecondsPerCycle := NanosecondsPerCycle * 2;
      Inc(Result.Shift);
    end
    else
    begin
      Fraction := Fraction * 2;
      NanosecondsPerCycle := NanosecondsPerCycle / 2;
      Dec(Result.Shift);
    end;
  Result.Multiplier := Trunc(Fraction * 4294967296);
  NanosecondsPerCycle := NanosecondsPerCycle * Result.Multiplier / 4294967296;
end;

procedure CyclesBecomeTimeAndBack;
var
  Clock: TTimeInfo;
  Rate: Extended;
  Counter: QWord;
  Round: Integer;
  Now: TInstant;
  Delay, Passed: TDuration;
begin
  Assert(SizeOf(TTimeInfo) = 32);
  for Round := 1 to 200000 do
  begin
    Clock := RandomClock(Rate);
    Counter := Clock.Cycles + QWord(Trunc(UpTo(10 * Year) / Rate));
    Now := Clock.TimeAt(Counter);
    Assert(Abs(Now - Clock.Nanoseconds - (Counter - Clock.Cycles) * Rate) < 2.1, 'it is exact after years');
    Assert(Clock.TimeAt(Counter + 1) >= Now, 'it never goes back');
    Assert(Clock.TimeAt(Clock.Cycles div 2) = Clock.Nanoseconds, 'a counter that lags gives no wild time');
    Delay := UpTo(Year);
    Passed := Clock.TimeAt(Counter + Clock.CyclesIn(Delay)) - Now;
    Assert((Passed >= Delay) and (Passed < Delay + 20), 'an alarm is not early, and hardly late');
  end;
end;

procedure TheDateFollowsTheHost;
var
  Clock: TWallClock;
  Offset: Int64 = 50 * Year;
  Now: TInstant = 0;
  Before, Step: Int64;
  Round: Integer;
begin
  Clock := Default(TWallClock);
  Clock.Correct(Offset, Now);
  for Round := 1 to 100000 do
  begin
    Assert(Clock.DateAt(Now) = Offset + Now, 'it is the host''s after a moment');
    Before := Offset + Now;
    Step := UpTo(Year div 100) * (2 * Random(2) - 1);
    Inc(Offset, Step);
    Clock.Correct(Offset, Now);
    if (Step < 0) and (Step >= -100 * Millisecond) then
      Assert(Clock.DateAt(Now - Step div 2) = Before, 'it waits a small step out')
    else
      Assert(Clock.DateAt(Now) = Offset + Now, 'it takes any other at once');
    Inc(Now, 100 * Millisecond);
  end;
end;

type
  TCosts = record
    Settings, IdleRings: Integer;
  end;

{ Each reply starts a retransmission timeout, and its acknowledgement leaves nothing to wake for. }
function Serve(Requests: Integer; Gap: TDuration): TCosts;
var
  Alarm: TAlarm;
  Now: TInstant = Second;
  Request: Integer;

  procedure Sleep(WakeAt: TInstant; Span: TDuration);
  begin
    if Alarm.ShouldMove(WakeAt, Now) then
    begin
      Alarm.RingsAt := WakeAt;
      Inc(Result.Settings);
    end;
    Assert(Alarm.RingsAt <= WakeAt, 'no deadline is missed');
    Inc(Now, Span);
    if Alarm.RingsAt <= Now then
    begin
      Inc(Result.IdleRings);
      Alarm.RingsAt := Never;
    end;
  end;

begin
  Result := Default(TCosts);
  Alarm := Default(TAlarm);
  for Request := 1 to Requests do
  begin
    Sleep(Now + 200 * Millisecond, 1 + Random(Gap div 8));
    Sleep(Never, Gap);
  end;
end;

procedure TheAlarmIsSetSparingly;
var
  Costs: TCosts;
  Alarm: TAlarm;
begin
  Costs := Serve(1000, 300 * Millisecond);
  Assert((Costs.Settings = 2000) and (Costs.IdleRings = 0), 'it never rings after a lone request');
  Costs := Serve(100000, 100 * Microsecond);
  Assert((Costs.Settings < 1000) and (Costs.IdleRings < 100), 'a busy core leaves it alone');
  Alarm := Default(TAlarm);
  Alarm.RingsAt := Second;
  Assert(Alarm.RingsWithin(Second, 1) and not Alarm.RingsWithin(Millisecond, 1));
  Assert(not Alarm.RingsWithin(Second, Year) and Alarm.ShouldMove(Second, Year), 'after a jump it is set anew');
end;

begin
  RandSeed := 1;
  CyclesBecomeTimeAndBack;
  TheDateFollowsTheHost;
  TheAlarmIsSetSparingly;
  WriteLn('finished');
end.
