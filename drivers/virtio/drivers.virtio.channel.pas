{ The channel to the host: one port of a virtio-serial device (Virtio 1.2, 5.3), which carries the
  program's output and the guest's events. A buffer is reused only when the host has taken all of it,
  so a slow reader holds the writer up and loses nothing. }
{%link-when always}
unit Drivers.Virtio.Channel;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.Queue, Kernel.Arch.Layout, Kernel.Base.Panics,
  Kernel.Boot.Launch, Kernel.Console;

const
  MultiplePorts = 1;
  HostPort = 1;
  ControlTransmitQueue = 3;
  PortTransmitQueue = 2 * HostPort + 3;
  BufferCount = 16;
  BufferSize = 1024;

type
  TControlEvent = (DeviceReady = 0, PortReady = 3, PortOpen = 6);
  TControlMessage = packed record
    Port: DWord;
    Event, Value: Word;
  end;

var
  Transmit: TVirtQueue;
  Buffers: Pointer;
  { Those from here on have never been given to the device. }
  FirstFresh: Integer;

function ClaimBuffer: Pointer;
var
  Written: DWord;
begin
  if FirstFresh = Transmit.Size then
    Exit(Transmit.Await(Written));
  Result := Buffers + FirstFresh * BufferSize;
  Inc(FirstFresh);
end;

procedure Send(Data: PByte; Count: SizeInt);
var
  Buffer: Pointer;
  Part: SizeInt;
begin
  while Count > 0 do
  begin
    Part := Count;
    if Part > BufferSize then
      Part := BufferSize;
    Buffer := ClaimBuffer;
    Move(Data^, Buffer^, Part);
    Transmit.Add(PhysicalAddress(Buffer), Part, DeviceReads, Buffer);
    Inc(Data, Part);
    Dec(Count, Part);
  end;
  Transmit.Kick;
end;

procedure Drain;
var
  Written: DWord;
begin
  while Transmit.Room < Transmit.Size do
    Transmit.Await(Written);
  FirstFresh := 0;
end;

procedure Announce(var Control: TVirtQueue; Event: TControlEvent);
var
  Announcement: ^TControlMessage;
  Written: DWord;
begin
  Announcement := Buffers;
  Announcement^.Port := HostPort;
  Announcement^.Event := Ord(Event);
  Announcement^.Value := 1;
  Control.Add(PhysicalAddress(Announcement), SizeOf(TControlMessage), DeviceReads, Announcement);
  Control.Await(Written);
end;

procedure OpenChannel(Device: PVirtioDevice);
var
  Control: TVirtQueue;
begin
  if Device = nil then
    Panic(['anoa.host=1 needs a virtio-serial device']);
  Device^.Negotiate([MultiplePorts]);
  Device^.OpenQueue(Control, ControlTransmitQueue, 2);
  Device^.OpenQueue(Transmit, PortTransmitQueue, BufferCount);
  Device^.Start;
  Buffers := ReserveContiguous(BufferCount * BufferSize);
  Announce(Control, DeviceReady);
  Announce(Control, PortReady);
  Announce(Control, PortOpen);
  InstallHostChannel(@Send, @Drain);
end;

initialization
  if NumericOption('anoa.host', 0) <> 0 then
    OpenChannel(FindVirtioDevice(SerialPorts));
end.
