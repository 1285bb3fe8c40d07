{ What a process has asked to be done with signals. Few are ever delivered, but libraries read back what they set. }
unit Kernel.Process.Signals;

{$include kernel.inc}

interface

type
  TSignal = 1..64;

  { The kernel's struct sigaction. All zeroes is the default. }
  TSignalAction = record
    Handler: CodePointer;
    Flags: QWord;
    Restorer: CodePointer;
    Mask: QWord;
  end;
  TActions = array[TSignal] of TSignalAction;

  { All zeroes has every action at its default. }
  PSignalState = ^TSignalState;
  TSignalState = record
  strict private
    { Nil until one is changed. }
    FActions: ^TActions;
  public
    { The snapshot's state, which shows through until then. }
    Origin: PSignalState;
    { Of a sandbox's only thread. The threads of the main process have their own. }
    Mask: QWord;
    function ActionOf(Signal: TSignal): TSignalAction;
    { False if there is no memory. }
    function SetAction(Signal: TSignal; const Action: TSignalAction): Boolean;
    function Freeze(var Snapshot: TSignalState): Boolean;
    { Forgets all that it has of its own. }
    procedure Clear;
  end;

implementation

uses
  Kernel.Mem.Objects;

function TSignalState.ActionOf(Signal: TSignal): TSignalAction;
begin
  if FActions <> nil then
    Result := FActions^[Signal]
  else if Origin <> nil then
    Result := Origin^.ActionOf(Signal)
  else
    Result := Default(TSignalAction);
end;

function TSignalState.SetAction(Signal: TSignal; const Action: TSignalAction): Boolean;
var
  Own: ^TActions;
  Other: TSignal;
begin
  if FActions = nil then
  begin
    Own := AllocateObject(SizeOf(TActions));
    if Own = nil then
      Exit(False);
    for Other in TSignal do
      Own^[Other] := ActionOf(Other);
    if InterlockedCompareExchange(Pointer(FActions), Own, nil) <> nil then
      FreeObject(Own);
  end;
  FActions^[Signal] := Action;
  Result := True;
end;

function TSignalState.Freeze(var Snapshot: TSignalState): Boolean;
begin
  if FActions = nil then
    Exit(True);
  Snapshot.FActions := AllocateObject(SizeOf(TActions));
  Result := Snapshot.FActions <> nil;
  if Result then
    Snapshot.FActions^ := FActions^;
end;

procedure TSignalState.Clear;
begin
  FreeObject(FActions);
  FActions := nil;
  Mask := 0;
end;

end.
