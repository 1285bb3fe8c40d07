{ Keeps the handlers, for a model of a device to call. A message's data is its place here. }
unit Kernel.Arch.Interrupts;

{$include kernel.inc}
{$warn 5024 off}

interface

type
  TInterruptHandler = procedure(Context: Pointer);
  TMessageInterrupt = record
    Address: QWord;
    Data: DWord;
  end;

function AllocateMessageInterrupt(Core: Integer; Handler: TInterruptHandler; Context: Pointer): TMessageInterrupt;
procedure DispatchDeviceInterrupt(Vector: Integer);

implementation

var
  Handlers: array[1..8] of TInterruptHandler;
  Contexts: array[1..8] of Pointer;
  Count: Integer;

function AllocateMessageInterrupt(Core: Integer; Handler: TInterruptHandler; Context: Pointer): TMessageInterrupt;
begin
  Inc(Count);
  Handlers[Count] := Handler;
  Contexts[Count] := Context;
  Result.Address := 0;
  Result.Data := Count;
end;

procedure DispatchDeviceInterrupt(Vector: Integer);
begin
  if Assigned(Handlers[Vector]) then
    Handlers[Vector](Contexts[Vector]);
end;

end.
