{ A virtio device on PCI, with the habits of Cloud Hypervisor and Firecracker: it never forgets an accepted feature,
  merges no buffers, wants three descriptors for a command, and has zeroes where there is no PCI function. The
  program's argument names a case, and so what else is the matter with it. }
unit virtio_model;

{$mode objfpc}{$H+}

interface

uses
  Drivers.Virtio.Device, Drivers.Virtio.Queue;

const
  MtuFeature = 3;
  GuestTso = 7;
  MergedBuffers = 15;

type
  TModelQueue = record
    Size, Vector, Taken: Word;
    Descriptors: PDescriptor;
    Available: ^TAvailableRing;
    Used: ^TUsedRing;
    Kicks: Integer;
  end;

var
  Offered, Accepted: TFeatures;
  Queues: array[0..4] of TModelQueue;
  Configuration: array[0..5] of Word;
  PairsInUse: Integer = 1;

function IsCase(const Name: string): Boolean;
{ The first buffer of the next request, which must exist. }
function NextRequest(var Queue: TModelQueue): PDescriptor;
procedure FinishRequest(var Queue: TModelQueue);
procedure BreakDown;

implementation

uses
  Drivers.Registers, Kernel.Arch.Cpu, Kernel.Arch.Interrupts, Kernel.Base.Cores, Kernel.Console;

const
  Slot = 8;
  ControlQueue = 4;
  NoVector = $FFFF;
  FeaturesOk = 8;
  DriverOk = 4;
  DeviceNeedsReset = 64;

var
  Bar: record
    OfferSelect, Offer, AcceptSelect, Accept: DWord;
    ConfigurationVector, QueueCount: Word;
    Status, Generation: Byte;
    Select, Size, Vector, Enable, NotifyOffset: Word;
    Descriptors, Available, Used: Pointer;
    Doorbell, SecondDoorbell, Unused60, Unused62: Word;
    Vectors: array[0..3, 0..3] of DWord;
  end;
  Core: TCore;

function ThisCore: PCore; public name 'anoa_this_core';
begin
  Result := @Core;
end;

{ The test reads the message. }
procedure Panic(const Parts: array of const); public name 'anoa_panic';
begin
  Log(Parts);
  WriteLn('finished');
  Halt;
end;

function IsCase(const Name: string): Boolean;
begin
  Result := ParamStr(1) = Name;
end;

function NextRequest(var Queue: TModelQueue): PDescriptor;
begin
  Assert(Queue.Available^.Index <> Queue.Taken, 'the queue is empty');
  Result := @Queue.Descriptors[Queue.Available^.Heads[Queue.Taken mod Queue.Size]];
end;

procedure FinishRequest(var Queue: TModelQueue);
begin
  Queue.Used^.Elements[Queue.Taken mod Queue.Size].Head := NextRequest(Queue) - Queue.Descriptors;
  Inc(Queue.Taken);
  Queue.Used^.Index := Queue.Taken;
end;

procedure BreakDown;
begin
  Bar.Status := Bar.Status or DeviceNeedsReset;
  DispatchDeviceInterrupt(Bar.Vectors[Bar.ConfigurationVector, 2]);
end;

procedure ObeyCommand(var Queue: TModelQueue);
var
  Header, Data, Status: PDescriptor;
begin
  Header := NextRequest(Queue);
  Data := @Queue.Descriptors[Header^.Next];
  Status := @Queue.Descriptors[Data^.Next];
  if (Data^.Flags <> [HasNext]) or (Status^.Flags <> [Writable]) or IsCase('silent') then
    Exit;
  PairsInUse := PWord(PtrUInt(Data^.Address))^;
  PByte(PtrUInt(Status^.Address))^ := 0;
  FinishRequest(Queue);
end;

procedure ChangeStatus;
begin
  if IsCase('stuck') then
    Bar.Status := DeviceNeedsReset
  else if IsCase('fickle') then
    Bar.Status := Bar.Status and not FeaturesOk
  else if IsCase('stillborn') and (Bar.Status and DriverOk <> 0) then
    Bar.Status := Bar.Status or DeviceNeedsReset;
end;

procedure EnableQueue(out Queue: TModelQueue);
begin
  Queue := Default(TModelQueue);
  Queue.Size := Bar.Size;
  Queue.Vector := Bar.Vector;
  Queue.Descriptors := Bar.Descriptors;
  Queue.Available := Bar.Available;
  Queue.Used := Bar.Used;
end;

procedure React(Address: Pointer);
begin
  Assert(Address <> @Bar.SecondDoorbell, 'the first structure of a kind is the one to use');
  if Address = @Bar.OfferSelect then
    Bar.Offer := PDWord(@Offered)[Bar.OfferSelect]
  else if Address = @Bar.Accept then
    PDWord(@Accepted)[Bar.AcceptSelect] := PDWord(@Accepted)[Bar.AcceptSelect] or Bar.Accept
  else if Address = @Bar.Status then
    ChangeStatus
  else if Address = @Bar.Select then
    Bar.Size := 256
  else if (Address = @Bar.Vector) and IsCase('vectorless') then
    Bar.Vector := NoVector
  else if Address = @Bar.Enable then
    EnableQueue(Queues[Bar.Select])
  else if (Address = @Bar.Doorbell) and (Bar.Doorbell = ControlQueue) then
    ObeyCommand(Queues[ControlQueue])
  else if Address = @Bar.Doorbell then
    Inc(Queues[Bar.Doorbell].Kicks);
end;

var
  NextCapability: Integer = 16;

{ BAR 0 stands for address 16, since 0 would mean that it has none. }
function OffsetOf(const Structure): DWord;
begin
  Result := PtrUInt(@Structure) - 16;
end;

procedure AddCapability(Kind, Detail, First, Second: DWord);
begin
  PciSpace[Slot, NextCapability] := Kind or DWord(NextCapability + 5) * 4 shl 8 or Detail shl 16;
  PciSpace[Slot, NextCapability + 1] := First;
  PciSpace[Slot, NextCapability + 2] := Second;
  Inc(NextCapability, 5);
end;

procedure AddStructure(Kind, BarNumber: Byte; const Structure);
begin
  AddCapability($09, Kind shl 8, BarNumber, OffsetOf(Structure));
end;

procedure Plug(Kind: TDeviceKind);
const
  PortBar = 1;
  ReservedBar = 6;
begin
  PciSpace[0, 0] := $0D578086;
  PciSpace[Slot, 0] := DWord($1040 + Ord(Kind)) shl 16 or $1AF4;
  PciSpace[Slot, 4] := 16;
  PciSpace[Slot, 4 + PortBar] := $C001;
  PciSpace[Slot, 13] := NextCapability * 4;
  AddStructure(1, 0, Bar);
  AddStructure(2, ReservedBar, Bar.SecondDoorbell);
  AddStructure(2, PortBar, Bar.SecondDoorbell);
  AddStructure(2, 0, Bar.Doorbell);
  AddStructure(2, 0, Bar.SecondDoorbell);
  AddStructure(4, 0, Configuration);
  AddCapability($11, High(Bar.Vectors), OffsetOf(Bar.Vectors), 0);
end;

initialization
  AfterWrite := @React;
  Offered := [0, 1, MtuFeature, 5, GuestTso, 11, 17, 22, 32];
  Configuration[0] := 3;
  { The most pairs of queues. }
  Configuration[4] := 2;
  if IsCase('vsock') then
    Plug(SocketDevice)
  else if not IsCase('no-pci') then
    Plug(NetworkDevice);
end.
