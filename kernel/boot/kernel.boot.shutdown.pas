{ Requests to stop, the grace period, and the machine's end. }
unit Kernel.Boot.Shutdown;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

const
  { What a shell shows for a process that SIGTERM has ended. }
  TerminatedCode = 143;

{ May be called in an interrupt. Unless stop requests are handled, the guest ends at once. }
procedure RequestStop;
procedure HandleStopRequests;
{ The same for one who acts only if nobody else has asked, which the function then tells. }
procedure HandleStopRequestsLast;
function StopIsHandledOtherwise: Boolean;
function StopRequested: Boolean;
procedure WaitForStopRequest;

{ Returns the end of the time that stopping may take. Only the first call starts it. }
function BeginGracePeriod: TInstant;
{ For the timer's interrupt: whether a thread that does not yield keeps this core from a stop that is overdue. }
function HoldsUpStop: Boolean;
{ The services have stopped, and what time the program takes from here on is its own affair. }
procedure CompleteStop;

{ From here on this core is alone, and is not interrupted. }
procedure StopOtherCores;
procedure ExitMachine(Code: Byte); noreturn;
{ Its last step, which a driver supplies at link time, since a boot may fail before any unit is initialized. }
procedure EndMachine(Code: Byte); noreturn; external name 'anoa_end_machine';

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Power, Kernel.Base.Cores, Kernel.Boot.Launch, Kernel.Console, Kernel.Console.Device,
  Kernel.Console.Stalls, Kernel.Sched.Pulses, Kernel.Sched.Waiting, Kernel.Smp.Messages;

var
  Handled, HandledLast, Completed: Boolean;
  Requested: LongInt;
  GraceEnd: TInstant;
  { Each core hears of a request by itself, since any other may be held by a thread. }
  Listeners: array[0..MaxCores - 1] of record
    Message: TMessage;
    Waiting: TWaitQueue;
  end;

function BeginGracePeriod: TInstant;
const
  DefaultSeconds = 10;
  MaxSeconds = 365 * 24 * 3600;
var
  Seconds: Int64;
begin
  if GraceEnd = 0 then
  begin
    Seconds := NumericOption('anoa.grace', DefaultSeconds);
    if Seconds > MaxSeconds then
      Seconds := MaxSeconds;
    GraceEnd := MonotonicNow + Seconds * Second;
  end;
  Result := GraceEnd;
end;

procedure WakeListeners(Message: PMessage);
begin
  Listeners[CoreIndex].Waiting.WakeAll;
end;

procedure RequestStop;
var
  Core: Integer;
begin
  if not (Handled or HandledLast) then
    ExitMachine(TerminatedCode);
  if InterlockedExchange(Requested, 1) <> 0 then
    Exit;
  BeginGracePeriod;
  NotifyHost(['stopping']);
  for Core := 0 to CoreTotal - 1 do
  begin
    Listeners[Core].Message.Handler := @WakeListeners;
    Post(Core, @Listeners[Core].Message);
  end;
end;

procedure HandleStopRequests;
begin
  Handled := True;
end;

procedure HandleStopRequestsLast;
begin
  HandledLast := True;
end;

function StopIsHandledOtherwise: Boolean;
begin
  Result := Handled;
end;

function StopRequested: Boolean;
begin
  Result := Requested <> 0;
end;

procedure WaitForStopRequest;
begin
  while not StopRequested do
    Listeners[CoreIndex].Waiting.Wait;
end;

function HoldsUpStop: Boolean;
const
  LongestRound = 1 * Second;
var
  Began: TInstant;
begin
  Began := Pulses[CoreIndex].RoundBegan;
  Result := StopRequested and not Completed and (GraceEnd <> 0) and (MonotonicNow >= GraceEnd) and (Began <> Halted)
    and (MonotonicNow - Began >= LongestRound);
end;

procedure CompleteStop;
begin
  Completed := True;
end;

procedure StopOtherCores;
begin
  { With the lock in hand, no core is halted in the middle of a line. It is never given back. }
  LockDevice;
  if not MachineIsEnding then
    HaltOtherCores;
end;

procedure ExitMachine(Code: Byte);
begin
  StopOtherCores;
  FlushConsole;
  NotifyHost(['exit ', Code]);
  DrainDevice;
  { Only now, since a console may turn out to have failed. }
  if NumericOption('anoa.host', 0) = 0 then
    Log(['exit code ', Code]);
  DrainDevice;
  EndMachine(Code);
end;

end.
