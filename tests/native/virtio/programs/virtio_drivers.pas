{ The drivers of PCI, virtio-net and virtio-vsock against a model, one case a run. }
program virtio_drivers;

{$mode objfpc}{$H+}

uses
  virtio_model, SysUtils, Drivers.Pci, Drivers.Virtio.Net, Drivers.Virtio.Vsock, Kernel.Arch.Cpu,
  Kernel.Net.Buffer.Packets, Kernel.Net.Link.Devices, Kernel.Net.Vsock;

procedure StartNic;
var
  Settings: array[0..1] of TQueueSettings;
begin
  Settings[0] := Default(TQueueSettings);
  Settings[1] := Settings[0];
  Settings[1].Core := 1;
  NetDevice(0)^.Negotiate(True);
  NetDevice(0)^.Start(Settings);
  Assert(PairsInUse = 2);
  Assert(Queues[0].Vector <> Queues[2].Vector);
end;

procedure NegotiateMtu;
begin
  Configuration[5] := StrToInt(ParamStr(2));
  if ParamStr(3) = 'merged' then
    Include(Offered, MergedBuffers);
  StartNic;
  Assert((GuestTso in Accepted) = (MergedBuffers in Accepted), 'joined segments need merged buffers');
  WriteLn(NetDevice(0)^.Link.Mtu, ' ', MtuFeature in Accepted);
end;

var
  Functions: Integer;

{$push}{$warn 5024 off}
procedure Count(Found: TPciFunction; VendorId, DeviceId: Word);
begin
  Inc(Functions);
end;
{$pop}

procedure CountFunctions;
begin
  PciReads := 0;
  EnumeratePci(@Count);
  WriteLn(Functions, ' functions');
  Assert((Functions > 0) or (PciReads = 1));
end;

procedure ResetTransport;
const
  EventQueue = 2;
var
  Packets: TPacketList;
  Round: Integer;
begin
  Packets := Default(TPacketList);
  Assert(VsockCid = 3);
  for Round := 1 to 5 do
  begin
    Assert(Queues[EventQueue].Kicks = Round, 'the device has not been given a buffer');
    VsockQueue^.Receive(Packets, 1);
    Assert(VsockQueue^.PrepareToSleep(False));
    Assert(Queues[EventQueue].Available^.Flags = [], 'an event would not wake the core');
    VsockQueue^.Resume;
    Configuration[0] := 10 + Round;
    PDWord(PtrUInt(NextRequest(Queues[EventQueue])^.Address))^ := 0;
    FinishRequest(Queues[EventQueue]);
    Assert(not VsockQueue^.PrepareToSleep(False));
    VsockQueue^.Receive(Packets, 1);
    Assert((VsockResets = Round) and (VsockCid = 10 + Round));
  end;
end;

begin
  case ParamStr(1) of
    'mtu': NegotiateMtu;
    'pci', 'no-pci': CountFunctions;
    'vsock': ResetTransport;
  else
    if FirstWorkingNetDevice <> nil then
    begin
      StartNic;
      WriteLn('started');
      BreakDown;
    end;
  end;
  WriteLn('finished');
end.
