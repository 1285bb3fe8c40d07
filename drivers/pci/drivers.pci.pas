{ PCI functions: their configuration space, base address registers and capabilities (PCI 3.0, 6).
  Configuration goes through one pair of ports, so only one core may use this: core 0, at set-up. }
unit Drivers.Pci;

{$include kernel.inc}

interface

type
  TPciCapability = (VendorSpecific = $09, MessageInterrupts = $11);

  TPciFunction = record
  strict private
    procedure Select(Offset: Integer);
    function AssignBar(Offset: Integer): QWord;
  public
    { Bus, device and function, in 8, 5 and 3 bits. }
    Location: Word;
    { Offsets are multiples of four. }
    function Read(Offset: Integer): DWord;
    procedure Write(Offset: Integer; Value: DWord);
    function SubsystemId: Word;
    { Lets the function answer at its memory addresses, and reach RAM. }
    procedure Enable;
    function IsMemoryBar(Bar: Integer): Boolean;
    { Maps a part of the memory behind a base address register. }
    function MapBar(Bar: Integer; Offset, Size: DWord): Pointer;
    { The offset of the first such capability after the one at After (0 for the start), or 0. }
    function FindCapability(Kind: TPciCapability; After: Integer = 0): Integer;
  end;

  TPciVisitor = procedure(Found: TPciFunction; VendorId, DeviceId: Word);

{ Visits every function, also behind bridges. On a machine without PCI this costs one read. }
procedure EnumeratePci(Visit: TPciVisitor);

implementation

uses
  Kernel.Arch.Cpu, Kernel.Base.Panics, Kernel.Mem.KernelMap;

const
  AddressPort = $CF8;
  DataPort = $CFC;
  AddressEnable = $80000000;

  IdentityOffset = $00;
  CommandOffset = $04;
  HeaderTypeOffset = $0C;
  FirstBarOffset = $10;
  BridgeBusesOffset = $18;
  SubsystemOffset = $2C;
  CapabilitiesOffset = $34;

  MemorySpace = 1 shl 1;
  BusMaster = 1 shl 2;
  NoLineInterrupt = 1 shl 10;
  BridgeHeader = 1;
  MultiFunction = $80;
  BarFlags = $F;
  BarIsPorts = 1;
  BarIs64Bits = 4;
  BarCount = 6;

  DevicesPerBus = 32;
  FunctionsPerDevice = 8;

  { Minimal firmware such as qboot assigns no addresses. This range, just below the I/O APIC, is free on a PC. }
  WindowStart = $FE000000;
  WindowEnd = $FEC00000;

var
  WindowUsed: QWord = WindowStart;

procedure TPciFunction.Select(Offset: Integer);
begin
  WritePort32(AddressPort, AddressEnable or DWord(Location) shl 8 or DWord(Offset));
end;

function TPciFunction.Read(Offset: Integer): DWord;
begin
  Select(Offset);
  Result := ReadPort32(DataPort);
end;

procedure TPciFunction.Write(Offset: Integer; Value: DWord);
begin
  Select(Offset);
  WritePort32(DataPort, Value);
end;

function TPciFunction.SubsystemId: Word;
begin
  Result := Hi(Read(SubsystemOffset));
end;

procedure TPciFunction.Enable;
begin
  Write(CommandOffset, MemorySpace or BusMaster or NoLineInterrupt);
end;

function TPciFunction.IsMemoryBar(Bar: Integer): Boolean;
begin
  Result := (Bar < BarCount) and (Read(FirstBarOffset + Bar * SizeOf(DWord)) and BarIsPorts = 0);
end;

{ The address bits that stay zero when all are written give the size, and the alignment (6.2.5.1). }
function TPciFunction.AssignBar(Offset: Integer): QWord;
var
  Size: QWord;
begin
  Write(Offset, High(DWord));
  Size := QWord(High(DWord) - (Read(Offset) and not DWord(BarFlags))) + 1;
  Result := Align(WindowUsed, Size);
  WindowUsed := Result + Size;
  if WindowUsed > WindowEnd then
    Panic(['the PCI devices need more than ', (WindowEnd - WindowStart) shr 20, ' MiB of addresses']);
  Write(Offset, Result);
end;

function TPciFunction.MapBar(Bar: Integer; Offset, Size: DWord): Pointer;
var
  BarOffset: Integer;
  Base: QWord;
begin
  BarOffset := FirstBarOffset + Bar * SizeOf(DWord);
  Base := Read(BarOffset);
  if Base and BarIs64Bits <> 0 then
    Base := Base or QWord(Read(BarOffset + SizeOf(DWord))) shl 32;
  Base := Base and not QWord(BarFlags);
  if Base = 0 then
    Base := AssignBar(BarOffset);
  Result := MapDevice(Base + Offset, Size);
end;

function TPciFunction.FindCapability(Kind: TPciCapability; After: Integer): Integer;
var
  Header: DWord;
begin
  if After = 0 then
    Result := Byte(Read(CapabilitiesOffset))
  else
    Result := Byte(Read(After) shr 8);
  while Result <> 0 do
  begin
    Header := Read(Result);
    if Byte(Header) = Ord(Kind) then
      Exit;
    Result := Byte(Header shr 8);
  end;
end;

{ Where nothing answers, a PC reads all ones, and Firecracker zeroes. }
function IsVendor(Id: Word): Boolean;
begin
  Result := (Id <> 0) and (Id <> High(Word));
end;

procedure EnumerateBus(Bus: Integer; Visit: TPciVisitor);
var
  Device, Number: Integer;
  Found: TPciFunction;
  Identity: DWord;
  HeaderType, Behind: Byte;
begin
  for Device := 0 to DevicesPerBus - 1 do
    for Number := 0 to FunctionsPerDevice - 1 do
    begin
      Found.Location := (Bus * DevicesPerBus + Device) * FunctionsPerDevice + Number;
      Identity := Found.Read(IdentityOffset);
      HeaderType := 0;
      if IsVendor(Lo(Identity)) then
      begin
        HeaderType := Byte(Found.Read(HeaderTypeOffset) shr 16);
        Visit(Found, Lo(Identity), Hi(Identity));
      end
      else if Found.Location = 0 then
        Exit;
      if HeaderType and not MultiFunction = BridgeHeader then
      begin
        Behind := Byte(Found.Read(BridgeBusesOffset) shr 8);
        if Behind > Bus then
          EnumerateBus(Behind, Visit);
      end;
      if (Number = 0) and (HeaderType and MultiFunction = 0) then
        Break;
    end;
end;

procedure EnumeratePci(Visit: TPciVisitor);
begin
  EnumerateBus(0, Visit);
end;

end.
