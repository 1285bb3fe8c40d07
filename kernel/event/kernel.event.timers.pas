{ A timer whose handler runs in the reactor, and so may wait. }
unit Kernel.Event.Timers;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Event.Reactor, Kernel.Sched.Timers;

type
  TEventTimerHandler = procedure of object;

  PEventTimer = ^TEventTimer;
  TEventTimer = record
  private
    FSource: TEventSource;
    FTimer: TTimer;
    FHandler: TEventTimerHandler;
    FInterval: TDuration;
    FCore: Integer;
    FDue, FAbandoned: Boolean;
  public
    { Replaces the earlier setting. An interval of 0 fires once. }
    procedure Start(Delay, Interval: TDuration);
    procedure Cancel;
    { From any core. The handler is not called again, and the timer is freed when it is not running. }
    procedure Abandon;
    property Core: Integer read FCore;
  end;

{ On this core. Nil if there is no memory. }
function NewEventTimer(Handler: TEventTimerHandler): PEventTimer;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Errno, Kernel.Mem.Objects, Kernel.Sched.RemoteCalls,
  Kernel.Sched.Threads;

{ Keeps to the beat. Beats that were missed are left out, not made up for. }
procedure Expire(Context: Pointer);
var
  Timer: PEventTimer absolute Context;
begin
  if Quiescing then
    Exit;
  if Timer^.FInterval > 0 then
    StartTimer(Timer^.FTimer, RecentNow + Timer^.FInterval - (RecentNow - Timer^.FTimer.Deadline) mod Timer^.FInterval);
  Timer^.FDue := True;
  Timer^.FSource.Signal;
end;

procedure Run(Context: Pointer);
var
  Timer: PEventTimer absolute Context;
begin
  if Timer^.FDue and not Quiescing then
  begin
    Timer^.FDue := False;
    Timer^.FHandler();
  end;
  if Timer^.FAbandoned then
    FreeObject(Timer)
  else
    Timer^.FSource.Done;
end;

procedure Recover(Context: Pointer);
begin
  PEventTimer(Context)^.FSource.Done;
end;

const
  Handlers: TEventHandlers = (Handle: @Run; Recover: @Recover; ChoosesSpace: False; ShedsLoad: False; IsUrgent: nil);

function NewEventTimer(Handler: TEventTimerHandler): PEventTimer;
begin
  Result := AllocateObject(SizeOf(TEventTimer));
  if Result = nil then
    Exit;
  Result^.FSource.Init(LocalReactor, Result);
  Result^.FSource.Handlers := @Handlers;
  Result^.FSource.Essential := True;
  Result^.FTimer.Handler := @Expire;
  Result^.FTimer.Context := Result;
  Result^.FHandler := Handler;
  Result^.FCore := CoreIndex;
end;

procedure TEventTimer.Start(Delay, Interval: TDuration);
begin
  FDue := False;
  FInterval := Interval;
  StartTimer(FTimer, MonotonicNow + Delay);
end;

procedure TEventTimer.Cancel;
begin
  FDue := False;
  CancelTimer(FTimer);
end;

procedure TEventTimer.Abandon;

  function AbandonHere: TResult;
  begin
    Cancel;
    FAbandoned := True;
    FSource.Signal;
    Result := Success;
  end;

begin
  CallOnCore(FCore, @AbandonHere, InLoop);
end;

end.
