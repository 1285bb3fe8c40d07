{ The channel to the host: one port of a virtio-serial device (Virtio 1.2, 5.3), which carries the
  program's output and the guest's events. The host sends receipts and answers, of one byte each.
  Both queues are only polled. }
{%link-when always}
unit Drivers.Virtio.Channel;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.Queue, Drivers.Virtio.Text, Kernel.Arch.Layout,
  Kernel.Base.Panics, Kernel.Boot.Launch, Kernel.Console.Device;

const
  MultiplePorts = 1;
  HostPort = 1;
  ControlTransmitQueue = 3;
  PortReceiveQueue = 2 * HostPort + 2;
  PortTransmitQueue = PortReceiveQueue + 1;
  ReceiptsSize = 64;

type
  TControlEvent = (DeviceReady = 0, PortReady = 3, PortOpen = 6);
  TControlMessage = packed record
    Port: DWord;
    Event, Value: Word;
  end;

var
  Receive: TVirtQueue;
  Receipts: PByte;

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
      TakeByteOfHost(Receipts[Index]);
    AskForReceipts;
  end;
  Result := HasRoomForText;
end;

procedure Announce(Device: PVirtioDevice; var Control: TVirtQueue; Event: TControlEvent);
var
  Announcement: ^TControlMessage;
  Written: DWord;
begin
  { No receipt is asked for yet. }
  Announcement := Pointer(Receipts);
  Announcement^.Port := HostPort;
  Announcement^.Event := Ord(Event);
  Announcement^.Value := 1;
  Control.Add(PhysicalAddress(Announcement), SizeOf(TControlMessage), DeviceReads, Announcement);
  Device^.Await(Control);
  Control.Take(Written);
end;

procedure OpenChannel(Device: PVirtioDevice);
const
  Channel: TConsolePort = (Poll: @Poll; Send: @SendText; IsDrained: @TextIsDrained);
var
  Control: TVirtQueue;
begin
  if Device = nil then
    Panic(['anoa.host=1 needs a virtio-serial device']);
  Device^.Negotiate([MultiplePorts]);
  Device^.OpenQueue(Control, ControlTransmitQueue, 2);
  Device^.OpenQueue(Receive, PortReceiveQueue, 2);
  OpenTextQueue(Device, PortTransmitQueue);
  Device^.Start;
  Receipts := ReserveObject(ReceiptsSize);
  Announce(Device, Control, DeviceReady);
  Announce(Device, Control, PortReady);
  Announce(Device, Control, PortOpen);
  AskForReceipts;
  UseHostChannel(Channel, NumericOption('anoa.window', 0));
end;

initialization
  if NumericOption('anoa.host', 0) <> 0 then
    OpenChannel(FindVirtioDevice(SerialPorts));
end.
