{ Leads a device's interrupts to a core. They exist to wake it: the work is done by polling. }
unit Kernel.Arch.Interrupts;

{$include kernel.inc}

interface

type
  { Runs at any moment, so it may call WakeCore and RequestStop but little else. Nil only wakes the core. }
  TInterruptHandler = procedure(Context: Pointer);

  { What a PCI device writes, and where, to raise an interrupt. }
  TMessageInterrupt = record
    Address: QWord;
    Data: DWord;
  end;

procedure SetUpInterrupts;
{ The line is taken as edge-triggered: acknowledge the device before sleeping. }
procedure RouteInterruptLine(Line, Core: Integer; Handler: TInterruptHandler; Context: Pointer);
function AllocateMessageInterrupt(Core: Integer; Handler: TInterruptHandler; Context: Pointer): TMessageInterrupt;
procedure DispatchDeviceInterrupt(Vector: Integer);

implementation

uses
  Kernel.Arch.Acpi, Kernel.Arch.Apic, Kernel.Arch.Layout, Kernel.Base.Cores, Kernel.Base.Panics;

type
  TDeviceVector = FirstDeviceVector..SpuriousVector - 1;

  TVectors = record
    Count: Integer;
    Handlers: array[TDeviceVector] of TInterruptHandler;
    Contexts: array[TDeviceVector] of Pointer;
  end;

var
  Vectors: specialize TCoreLocal<TVectors>;

procedure SetUpInterrupts;
begin
  Vectors.Reserve;
end;

function AllocateVector(Core: Integer; Handler: TInterruptHandler; Context: Pointer): Integer;
var
  Own: ^TVectors;
begin
  if Handler = nil then
    Exit(WakeVector);
  Own := Vectors.OnCore(Core);
  Result := FirstDeviceVector + Own^.Count;
  if Result > High(TDeviceVector) then
    Panic(['core ', Core, ' has no interrupt vector left for another device']);
  Inc(Own^.Count);
  Own^.Handlers[Result] := Handler;
  Own^.Contexts[Result] := Context;
end;

{ The 82093AA data sheet, section 3: one register selects, the other transfers. }
procedure WriteIoApic(const IoApic: TIoApic; Register, Value: DWord);
begin
  PDWord(DirectAddress(IoApic.Address))^ := Register;
  PDWord(DirectAddress(IoApic.Address + $10))^ := Value;
end;

procedure RouteInterruptLine(Line, Core: Integer; Handler: TInterruptHandler; Context: Pointer);
const
  FirstRedirection = $10;
var
  Owner: TIoApic;
  Index: Integer;
  Redirection: DWord;
begin
  Owner := IoApics[0];
  for Index := 1 to IoApicCount - 1 do
    if (IoApics[Index].FirstLine <= DWord(Line)) and (IoApics[Index].FirstLine > Owner.FirstLine) then
      Owner := IoApics[Index];
  Redirection := FirstRedirection + 2 * (DWord(Line) - Owner.FirstLine);
  WriteIoApic(Owner, Redirection + 1, DWord(CoreRecords[Core]^.ApicIdentity) shl 24);
  WriteIoApic(Owner, Redirection, AllocateVector(Core, Handler, Context));
end;

{ Intel SDM 3A, 11.11. }
function AllocateMessageInterrupt(Core: Integer; Handler: TInterruptHandler; Context: Pointer): TMessageInterrupt;
begin
  Result.Address := ApicAddress or QWord(CoreRecords[Core]^.ApicIdentity) shl 12;
  Result.Data := AllocateVector(Core, Handler, Context);
end;

procedure DispatchDeviceInterrupt(Vector: Integer);
var
  Own: ^TVectors;
begin
  Own := Vectors.Here;
  if Assigned(Own^.Handlers[Vector]) then
    Own^.Handlers[Vector](Own^.Contexts[Vector]);
end;

end.
