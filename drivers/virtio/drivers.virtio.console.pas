{ Without the builder, output can take port 0 of a virtio-serial device (Virtio 1.2, 5.3), which Linux calls hvc0.
  That is at most one exit for a write, where the serial port takes one for each byte. }
{%link-when always}
unit Drivers.Virtio.Console;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Acpi.Tables, Drivers.Serial, Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.Queue,
  Drivers.Virtio.Text, Kernel.Arch.Acpi, Kernel.Boot.CommandLine, Kernel.Boot.Launch, Kernel.Console,
  Kernel.Console.Device;

type
  TChoice = (Unnamed, VirtioConsole, OtherConsole);

{ As on Linux, the last console= counts. }
function Choice: TChoice;
const
  Key = 'console=';
  Own = Key + 'hvc0';
var
  Cursor: TWordCursor = (Source: 0; Offset: 0);
  Text: PChar;
begin
  Result := Unnamed;
  repeat
    Text := NextWord(Cursor, EnvironmentWord);
    if Text = nil then
      Exit;
    if CompareChar0(Text^, PChar(Own)^, Length(Own)) = 0 then
      Result := VirtioConsole
    else if CompareChar0(Text^, PChar(Key)^, Length(Key)) = 0 then
      Result := OtherConsole;
  until False;
end;

function SendToBoth(Data: PByte; Count: SizeInt): SizeInt;
var
  Done: SizeInt = 0;
begin
  Result := SendText(Data, Count);
  { Cloud Hypervisor's serial port is always ready. }
  while (Done < Count) and SerialPortIsReady do
    Inc(Done, SendSerially(Data + Done, Count - Done));
end;

procedure OpenConsole(Device: PVirtioDevice; constref Port: TConsolePort);
const
  ReceiveQueue = 0;
  TransmitQueue = 1;
var
  { Never read, but a device starts only with all its queues. }
  Input: TVirtQueue;
begin
  Device^.IsOptional := True;
  if not (Device^.Negotiate([]) and Device^.OpenQueue(Input, ReceiveQueue, 2) and OpenTextQueue(Device, TransmitQueue)
    and Device^.Start) then
    Exit;
  if EarlyLength > 0 then
    SendText(@EarlyText, EarlyLength);
  UsePlainPort(Port);
end;

procedure SetUp(Device: PVirtioDevice);
const
  Alone: TConsolePort = (Poll: @HasRoomForText; Send: @SendText; IsDrained: @TextIsDrained);
  Both: TConsolePort = (Poll: @HasRoomForText; Send: @SendToBoth; IsDrained: @TextIsDrained);
begin
  if Device = nil then
  begin
    if Choice = VirtioConsole then
      Log(['console=hvc0 names a virtio console, but the machine has none']);
  end
  else if (Choice = VirtioConsole) or not HasSerialPort then
    OpenConsole(Device, Alone)
  { Its serial port leads nowhere unless the user has said otherwise, and a guest cannot tell. }
  else if (Choice = Unnamed) and FirmwareIsBy(CloudHypervisor) then
    OpenConsole(Device, Both);
end;

initialization
  if NumericOption('anoa.host', 0) = 0 then
    SetUp(FindVirtioDevice(SerialPorts));
end.
