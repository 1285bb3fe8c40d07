{ virtio-rng (Virtio 1.2, 5.4): seeds the kernel's random numbers from the host, once. }
{%link-when always}
unit Drivers.Virtio.Entropy;

{$include kernel.inc}

interface

implementation

uses
  Drivers.Virtio.Bus, Drivers.Virtio.Device, Drivers.Virtio.Queue, Kernel.Arch.Layout, Kernel.Mem.Objects,
  Kernel.Random;

const
  RequestQueue = 0;
  SeedBytes = 32;

procedure Seed(Device: PVirtioDevice);
var
  Requests: TVirtQueue;
  Buffer: PByte;
  Filled, Written: DWord;
begin
  if Device = nil then
    Exit;
  Device^.IsOptional := True;
  if not (Device^.Negotiate([]) and Device^.OpenQueue(Requests, RequestQueue, 2) and Device^.Start) then
    Exit;
  Buffer := ReserveObject(SeedBytes);
  Filled := 0;
  repeat
    Requests.Add(PhysicalAddress(Buffer + Filled), SeedBytes - Filled, DeviceWrites, Buffer);
    { The buffer stays with a device that may yet answer. }
    if not Device^.Await(Requests) then
      Exit;
    Requests.Take(Written);
    if (Written = 0) and not Device^.GiveUp('gives no bytes') then
      Exit;
    Inc(Filled, Written);
  until Filled >= SeedBytes;
  AddEntropy(Buffer^, SeedBytes);
  FillChar(Buffer^, SeedBytes, 0);
  FreeObject(Buffer);
end;

initialization
  Seed(FindVirtioDevice(EntropySource));
end.
