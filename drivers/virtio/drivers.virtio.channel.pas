{ The channel to the host: one port of a virtio-serial device (Virtio 1.2, 5.3), which carries the
  program's output and the guest's events. The host answers with receipts, one byte each, which names the stream.
  Both queues are only polled. }
{%link-when always}
unit Drivers.Virtio.Channel;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.Queue, Kernel.Arch.Layout, Kernel.Base.Panics,
  Kernel.Boot.Launch, Kernel.Console.Device;

const
  MultiplePorts = 1;
  HostPort = 1;
  ControlTransmitQueue = 3;
  PortReceiveQueue = 2 * HostPort + 2;
  PortTransmitQueue = PortReceiveQueue + 1;
  BufferCount = 16;
  ReceiptsSize = 64;

type
  TControlEvent = (DeviceReady = 0, PortReady = 3, PortOpen = 6);
  TControlMessage = packed record
    Port: DWord;
    Event, Value: Word;
  end;

var
  Receive, Transmit: TVirtQueue;
  Buffers: Pointer;
  Receipts: PByte;
  { Those from here on have never been given to the device. }
  FirstFresh: Integer;

function ClaimBuffer: Pointer;
var
  Written: DWord;
begin
  if FirstFresh = Transmit.Size then
    Exit(Transmit.Await(Written));
  Result := Buffers + FirstFresh * LargestFrame;
  Inc(FirstFresh);
end;

procedure AskForReceipts;
begin
  Receive.Add(PhysicalAddress(Receipts), ReceiptsSize, DeviceWrites, Receipts);
  Receive.Kick;
end;

function Poll: Boolean;
var
  Written: DWord;
  Index: Integer;
begin
  if Receive.Take(Written) <> nil then
  begin
    for Index := 0 to Integer(Written) - 1 do
      if Receipts[Index] in [Ord(Low(TTextKind))..Ord(High(TTextKind))] then
        TakeReceipt(TTextKind(Receipts[Index]));
    AskForReceipts;
  end;
  Result := (FirstFresh < Transmit.Size) or Transmit.HasFinished;
end;

procedure Send(Data: PByte; Count: SizeInt);
var
  Buffer: Pointer;
begin
  Buffer := ClaimBuffer;
  Move(Data^, Buffer^, Count);
  Transmit.Add(PhysicalAddress(Buffer), Count, DeviceReads, Buffer);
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
  Channel: THostChannel = (Poll: @Poll; Send: @Send; Drain: @Drain);
begin
  if Device = nil then
    Panic(['anoa.host=1 needs a virtio-serial device']);
  Device^.Negotiate([MultiplePorts]);
  Device^.OpenQueue(Control, ControlTransmitQueue, 2);
  Device^.OpenQueue(Receive, PortReceiveQueue, 2);
  Device^.OpenQueue(Transmit, PortTransmitQueue, BufferCount);
  Device^.Start;
  Buffers := ReserveContiguous(BufferCount * LargestFrame);
  Receipts := ReserveObject(ReceiptsSize);
  Announce(Control, DeviceReady);
  Announce(Control, PortReady);
  Announce(Control, PortOpen);
  AskForReceipts;
  InstallHostChannel(Channel, NumericOption('anoa.window', 0));
end;

initialization
  if NumericOption('anoa.host', 0) <> 0 then
    OpenChannel(FindVirtioDevice(SerialPorts));
end.
