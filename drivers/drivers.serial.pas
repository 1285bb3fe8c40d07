{ The first serial port, a 16550. It sets itself up when it is first used, so it works from the first instruction.
  Each access is an exit to the hypervisor, so the status is read only once for each filling of the FIFO. }
{%link-when always}
unit Drivers.Serial;

{$include kernel.inc}

interface

function HasSerialPort: Boolean;
function SerialPortIsReady: Boolean;
{ Returns how many bytes it took. }
function SendSerially(Data: PByte; Count: SizeInt): SizeInt;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Base.Sizes;

const
  DataPort = $3F8;
  FifoPort = DataPort + 2;
  StatusPort = DataPort + 5;
  ScratchPort = DataPort + 7;
  FifoIsEmpty = 1 shl 5;
  AllIsSent = 1 shl 6;

var
  IsProbed: Boolean;
  { 0 if there is no port. }
  FifoSize: SizeInt;
  Room: SizeInt;

{ An absent port reads as all ones or as zeroes, but keeps nothing. }
procedure Probe;
const
  Pattern = $5A;
  EnableFifo = 1;
  FifoWorks = $C0;
begin
  IsProbed := True;
  WritePort8(ScratchPort, Pattern);
  if ReadPort8(ScratchPort) <> Pattern then
    Exit;
  WritePort8(FifoPort, EnableFifo);
  FifoSize := 1;
  if ReadPort8(FifoPort) and FifoWorks = FifoWorks then
    FifoSize := 16;
end;

function HasSerialPort: Boolean;
begin
  if not IsProbed then
    Probe;
  Result := FifoSize > 0;
end;

function SerialPortIsReady: Boolean; public name 'anoa_serial_is_ready';
begin
  if not HasSerialPort then
    Exit(True);
  if (Room = 0) and (ReadPort8(StatusPort) and FifoIsEmpty <> 0) then
    Room := FifoSize;
  Result := Room > 0;
end;

function SendSerially(Data: PByte; Count: SizeInt): SizeInt; public name 'anoa_serial_send';
var
  Index: SizeInt;
begin
  if not HasSerialPort then
    Exit(Count);
  Result := Min(Count, Room);
  Dec(Room, Result);
  for Index := 0 to Result - 1 do
    WritePort8(DataPort, Data[Index]);
end;

function SerialPortIsDrained: Boolean; public name 'anoa_serial_is_drained';
begin
  Result := (FifoSize = 0) or (ReadPort8(StatusPort) and AllIsSent <> 0);
end;

end.
