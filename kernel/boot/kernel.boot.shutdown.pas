{ Requests to stop, and the machine's end. }
unit Kernel.Boot.Shutdown;

{$include kernel.inc}

interface

var
  { A driver's way to switch the machine off. }
  PowerOff: TProcedure;

{ May be called in an interrupt. Unless stop requests are handled, the guest ends at once. }
procedure RequestStop;
procedure HandleStopRequests;
function StopRequested: Boolean;
procedure WaitForStopRequest;

{ From here on this core is alone, and is not interrupted. }
procedure StopOtherCores;
procedure ExitMachine(Code: Byte); noreturn;

implementation

uses
  Kernel.Arch.Power, Kernel.Console, Kernel.Sched.Waiting, Kernel.Smp.Messages;

var
  Handled: Boolean;
  Requested: LongInt;
  Announcement: TMessage;

procedure Announce(Message: PMessage);
begin
  NotifyHost(['stopping']);
  FutexWake(Requested);
end;

procedure RequestStop;
const
  { What a shell shows for a process that SIGTERM has ended. }
  TerminatedCode = 143;
begin
  if not Handled then
    ExitMachine(TerminatedCode);
  if InterlockedExchange(Requested, 1) = 0 then
  begin
    Announcement.Handler := @Announce;
    Post(0, @Announcement);
  end;
end;

procedure HandleStopRequests;
begin
  Handled := True;
end;

function StopRequested: Boolean;
begin
  Result := Requested <> 0;
end;

procedure WaitForStopRequest;
begin
  while not StopRequested do
    FutexWait(Requested, 0);
end;

procedure StopOtherCores;
begin
  { With the lock in hand, no core is halted in the middle of a line. It is never given back. }
  LockConsole;
  if not MachineIsEnding then
    HaltOtherCores;
end;

procedure ExitMachine(Code: Byte);
begin
  StopOtherCores;
  FlushConsole;
  NotifyHost(['exit ', Code]);
  FlushConsole;
  TryExitDevice(Code);
  if Assigned(PowerOff) then
    PowerOff;
  ResetMachine;
end;

end.
