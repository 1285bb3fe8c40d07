{ The transmit queue of the one virtio-serial port that carries output: the builder's channel, or the console. It is
  only polled, under the console's lock. If its device fails, output goes back to the serial port. }
unit Drivers.Virtio.Text;

{$include kernel.inc}

interface

uses
  Drivers.Virtio.Device;

function OpenTextQueue(Device: PVirtioDevice; Index: Integer): Boolean;

{ The routines of a TConsolePort. }
function HasRoomForText: Boolean;
function SendText(Data: PByte; Count: SizeInt): SizeInt;
function TextIsDrained: Boolean;

implementation

uses
  Drivers.Virtio.Queue, Kernel.Arch.Layout, Kernel.Console.Device;

const
  BufferCount = 16;

var
  Owner: PVirtioDevice;
  Transmit: TVirtQueue;
  Buffers: Pointer;
  { Those from here on have never been given to the device. }
  FirstFresh: Integer;

function OpenTextQueue(Device: PVirtioDevice; Index: Integer): Boolean;
begin
  Owner := Device;
  Device^.BeforeFailure := @UseSerialPort;
  Result := Device^.OpenQueue(Transmit, Index, BufferCount);
  if Result then
    Buffers := ReserveContiguous(BufferCount * LargestFrame);
end;

function HasRoomForText: Boolean;
begin
  Result := (FirstFresh < Transmit.Size) or Transmit.HasFinished;
  if not Result then
    Owner^.StillWorks;
end;

function SendText(Data: PByte; Count: SizeInt): SizeInt;
var
  Buffer: Pointer;
  Written: DWord;
begin
  if FirstFresh = Transmit.Size then
    Buffer := Transmit.Take(Written)
  else
  begin
    Buffer := Buffers + FirstFresh * LargestFrame;
    Inc(FirstFresh);
  end;
  Move(Data^, Buffer^, Count);
  Transmit.Add(PhysicalAddress(Buffer), Count, DeviceReads, Buffer);
  Transmit.Kick;
  Result := Count;
end;

function TextIsDrained: Boolean;
begin
  Result := Transmit.FinishedCount = FirstFresh;
  if not Result then
    Owner^.StillWorks;
end;

end.
