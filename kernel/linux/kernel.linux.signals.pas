{ The system calls that prepare for signals. No signal is ever sent, so they check what they are given and keep none of
  it: every action reads as the default, no signal as blocked, and the alternate stack as disabled. }
unit Kernel.Linux.Signals;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno;

function SysSigaction(Signal: LongInt; Action, OldAction: Pointer; SetSize: SizeUInt): TResult;
function SysSigprocmask(How: LongWord; Mask, OldMask: Pointer; SetSize: SizeUInt): TResult;
function SysSigaltstack(Stack, OldStack: Pointer): TResult;

implementation

uses
  Kernel.Linux.Abi, Kernel.Mem.Vm.Access;

const
  NoSignals: QWord = 0;

type
  TSigAction = record
    Handler: CodePointer;
    Flags: QWord;
    Restorer: CodePointer;
    Mask: QWord;
  end;

  TSignalStack = record
    Start: Pointer;
    Flags: LongInt;
    Size: SizeUInt;
  end;

function Exchange(Given, Former: Pointer; const Present; Size: SizeInt): TResult;
begin
  if (Given <> nil) and not CanCopyIn(Given, Size) then
    Exit(-EFAULT);
  Result := DeliverIfWanted(Former, Present, Size);
end;

function SysSigaction(Signal: LongInt; Action, OldAction: Pointer; SetSize: SizeUInt): TResult;
const
  DefaultAction: TSigAction = (Handler: nil; Flags: 0; Restorer: nil; Mask: 0);
begin
  if (SetSize <> SizeOf(NoSignals)) or (Signal < 1) or (Signal > BitSizeOf(NoSignals)) then
    Exit(-EINVAL);
  Result := Exchange(Action, OldAction, DefaultAction, SizeOf(DefaultAction));
end;

function SysSigprocmask(How: LongWord; Mask, OldMask: Pointer; SetSize: SizeUInt): TResult;
const
  SIG_SETMASK = 2;
begin
  if (SetSize <> SizeOf(NoSignals)) or (Mask <> nil) and (How > SIG_SETMASK) then
    Exit(-EINVAL);
  Result := Exchange(Mask, OldMask, NoSignals, SizeOf(NoSignals));
end;

function SysSigaltstack(Stack, OldStack: Pointer): TResult;
const
  SS_DISABLE = 2;
  Disabled: TSignalStack = (Start: nil; Flags: SS_DISABLE; Size: 0);
begin
  Result := Exchange(Stack, OldStack, Disabled, SizeOf(Disabled));
end;

end.
