{ MSI-X (PCI 3.0, 6.8.2): a table in which each of a function's interrupts gets a core of its own. }
unit Drivers.Pci.Msix;

{$include kernel.inc}

interface

uses
  Drivers.Pci, Kernel.Arch.Interrupts;

type
  TMsixTable = record
  strict private
    FEntries: Pointer;
    FSize: Integer;
  public
    { Maps the table and turns MSI-X on, with every vector masked. Size stays 0 if the function has none. }
    procedure Init(Owner: TPciFunction);
    procedure Route(Vector, Core: Integer; Handler: TInterruptHandler; Context: Pointer);
    property Size: Integer read FSize;
  end;

implementation

uses
  Drivers.Registers;

const
  TableLocationOffset = 4;
  BarMask = 7;
  LastVectorMask = $7FF;
  Enabled = $80000000;

type
  TEntry = packed record
    Address: QWord;
    Data, Masked: DWord;
  end;

procedure TMsixTable.Init(Owner: TPciFunction);
var
  Capability: Integer;
  Location: DWord;
begin
  FSize := 0;
  Capability := Owner.FindCapability(MessageInterrupts);
  if Capability = 0 then
    Exit;
  FSize := Hi(Owner.Read(Capability)) and LastVectorMask + 1;
  Location := Owner.Read(Capability + TableLocationOffset);
  FEntries := Owner.MapBar(Location and BarMask, Location and not DWord(BarMask), FSize * SizeOf(TEntry));
  Owner.Write(Capability, Enabled);
end;

procedure TMsixTable.Route(Vector, Core: Integer; Handler: TInterruptHandler; Context: Pointer);
var
  Interrupt: TMessageInterrupt;
  Entry: ^TEntry;
begin
  Interrupt := AllocateMessageInterrupt(Core, Handler, Context);
  Entry := FEntries + Vector * SizeOf(TEntry);
  WriteRegister64(@Entry^.Address, Interrupt.Address);
  WriteRegister32(@Entry^.Data, Interrupt.Data);
  WriteRegister32(@Entry^.Masked, 0);
end;

end.
