{ Each handler starts with its snapshot's signal actions and FD_CLOEXEC, and changes them only for itself. }
program CallsSnapshotSettings;

uses
  BaseUnix, GuestChecks, IsolatedCalls;

const
  FD_CLOEXEC = 1;

var
  Descriptor: LongInt;

function IsIgnored(Signal: LongInt): Boolean;
var
  Action: SigActionRec;
begin
  Result := (FpSigaction(Signal, nil, @Action) = 0) and (PtrUInt(Action.sa_handler) = SIG_IGN);
end;

procedure CheckAndChange;
var
  Mask, Former: TSigSet;
begin
  Check(IsIgnored(SIGUSR1) and not IsIgnored(SIGUSR2), 'the actions');
  CheckEqual(FpFcntl(Descriptor, F_GetFd), FD_CLOEXEC, 'the flag');
  Mask := Default(TSigSet);
  Former := Mask;
  FpSigAddSet(Mask, SIGPIPE);
  Check((FpSigProcMask(SIG_BLOCK, @Mask, @Former) = 0) and (FpSigIsMember(Former, SIGPIPE) = 0), 'the mask');
  FpSignal(SIGUSR2, SignalHandler(SIG_IGN));
  Check(IsIgnored(SIGUSR1) and IsIgnored(SIGUSR2), 'the changed actions');
  Check((FpFcntl(Descriptor, F_SetFd, 0) = 0) and (FpFcntl(Descriptor, F_GetFd) = 0), 'the changed flag');
end;

begin
  Descriptor := FpOpen(PChar('/dev/null'), O_RDONLY, 0);
  FpFcntl(Descriptor, F_SetFd, FD_CLOEXEC);
  FpSignal(SIGUSR1, SignalHandler(SIG_IGN));
  StartIsolated(@CheckAndChange);
  Check(RunIsolated and RunIsolated and RunIsolated, 'each handler returns');
  CheckAndChange;
  WriteLn('finished');
end.
