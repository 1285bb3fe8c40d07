{ The PC's keyboard controller, an 8042, for two things only: Ctrl-Alt-Del asks the program to stop, and the reset
  line ends the machine. Firecracker has no other way for either. }
{%link-when always}
unit Drivers.Keyboard;

{$include kernel.inc}

interface

{ Returns only if there is no controller. }
procedure ResetByKeyboard;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Interrupts, Kernel.Boot.Shutdown;

const
  DataPort = $60;
  { Reading it gives the status. }
  CommandPort = $64;
  Line = 1;

type
  TModifier = (Ctrl, Alt);

var
  Held: set of TModifier;
  IsRelease: Boolean;

function HasController: Boolean;
begin
  Result := ReadPort8(CommandPort) <> High(Byte);
end;

procedure ResetByKeyboard;
const
  PulseReset = $FE;
begin
  if not HasController then
    Exit;
  WritePort8(CommandPort, PulseReset);
  { Firecracker resets on another thread. Any fault until then would be its exit status. }
  HaltForever;
end;

procedure NoteModifier(Modifier: TModifier);
begin
  if IsRelease then
    Exclude(Held, Modifier)
  else
    Include(Held, Modifier);
end;

{ Scan code set 2. The prefix $E0 only tells a key from its twin on the other side. }
procedure TakeCode(Code: Byte);
const
  CtrlCode = $14;
  AltCode = $11;
  DeleteCode = $71;
  ReleasePrefix = $F0;
begin
  case Code of
    CtrlCode: NoteModifier(Ctrl);
    AltCode: NoteModifier(Alt);
    DeleteCode:
      if (Held = [Ctrl, Alt]) and not IsRelease then
        RequestStop;
  end;
  IsRelease := Code = ReleasePrefix;
end;

procedure HandleInterrupt(Context: Pointer);
const
  HasOutput = 1 shl 0;
  { More than a controller holds; one that never runs dry must not keep the core. }
  MostCodes = 256;
var
  Count: Integer = 0;
begin
  while (Count < MostCodes) and (ReadPort8(CommandPort) and HasOutput <> 0) do
  begin
    TakeCode(ReadPort8(DataPort));
    Inc(Count);
  end;
end;

procedure SetUp;
const
  WriteConfiguration = $60;
  { A BIOS leaves translation to set 1 on; this turns it off. }
  KeyboardInterrupt = 1 shl 0;
  SelfTestPassed = 1 shl 2;
  MouseOff = 1 shl 5;
var
  WereEnabled: Boolean;
begin
  WereEnabled := DisableInterrupts;
  RouteInterruptLine(Line, 0, @HandleInterrupt, nil);
  { The interrupt of an earlier press is gone, and Firecracker forgets its codes at the next command. }
  HandleInterrupt(nil);
  WritePort8(CommandPort, WriteConfiguration);
  WritePort8(DataPort, KeyboardInterrupt or SelfTestPassed or MouseOff);
  RestoreInterrupts(WereEnabled);
end;

initialization
  if HasController then
    SetUp;
end.
