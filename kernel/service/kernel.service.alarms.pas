{ An alarm is a timer whose handler runs in the event loop, and so may wait. }
unit Kernel.Service.Alarms;

{$include kernel.inc}

interface

uses
  Kernel.Sched.Timers, Kernel.Service.Loop, Kernel.Time;

type
  TAlarmHandler = procedure of object;

  PAlarm = ^TAlarm;
  TAlarm = record
  private
    { First, so that the source's address is the alarm's. }
    FSource: TEventSource;
    FTimer: TTimer;
    FHandler: TAlarmHandler;
    FInterval: TDuration;
    FCore: Integer;
    FDue, FAbandoned: Boolean;
  public
    { Replaces the earlier setting. An interval of 0 rings once. }
    procedure Start(Delay, Interval: TDuration);
    procedure Cancel;
    { From any core. The handler is not called again, and the alarm is freed when it is not running. }
    procedure Abandon;
    property Core: Integer read FCore;
  end;

{ On this core. Nil if there is no memory. }
function NewAlarm(Handler: TAlarmHandler): PAlarm;

implementation

uses
  Kernel.Arch.Clock, Kernel.Cores, Kernel.Mem.Objects, Kernel.Sched.Threads, Kernel.Sched.Waiting;

{ Keeps to the beat. Beats that were missed are left out, not made up for. }
procedure Ring(Context: Pointer);
var
  Alarm: PAlarm absolute Context;
begin
  if Quiescing then
    Exit;
  if Alarm^.FInterval > 0 then
    StartTimer(Alarm^.FTimer, RecentNow + Alarm^.FInterval - (RecentNow - Alarm^.FTimer.Deadline) mod Alarm^.FInterval);
  Alarm^.FDue := True;
  Alarm^.FSource.Signal;
end;

procedure Run(Source: PEventSource);
var
  Alarm: PAlarm absolute Source;
begin
  if Alarm^.FDue and not Quiescing then
  begin
    Alarm^.FDue := False;
    Alarm^.FHandler();
  end;
  if Alarm^.FAbandoned then
    FreeObject(Alarm)
  else
    Source^.Done;
end;

procedure Recover(Source: PEventSource);
begin
  Source^.Done;
end;

function NewAlarm(Handler: TAlarmHandler): PAlarm;
begin
  Result := AllocateObject(SizeOf(TAlarm));
  if Result = nil then
    Exit;
  Result^.FSource.Loop := LocalEventLoop;
  Result^.FSource.Handler := @Run;
  Result^.FSource.Recover := @Recover;
  Result^.FTimer.Handler := @Ring;
  Result^.FTimer.Context := Result;
  Result^.FHandler := Handler;
  Result^.FCore := CoreIndex;
end;

procedure TAlarm.Start(Delay, Interval: TDuration);
begin
  FDue := False;
  FInterval := Interval;
  StartTimer(FTimer, MonotonicNow + Delay);
end;

procedure TAlarm.Cancel;
begin
  FDue := False;
  CancelTimer(FTimer);
end;

procedure AbandonHere(Argument: Pointer);
var
  Alarm: PAlarm absolute Argument;
begin
  Alarm^.Cancel;
  Alarm^.FAbandoned := True;
  Alarm^.FSource.Signal;
end;

procedure TAlarm.Abandon;
begin
  while not CallOnCore(FCore, @AbandonHere, @Self) do
    SleepUntil(MonotonicNow + Millisecond);
end;

end.
