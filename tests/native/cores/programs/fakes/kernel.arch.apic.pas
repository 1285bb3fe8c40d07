{ On Linux a core is a thread, and its interrupt an event. }
unit Kernel.Arch.Apic;

{$mode objfpc}

interface

const
  WakeVector = 33;

var
  Interrupts: array[Byte] of PRTLEvent;

procedure SendInterrupt(Destination, Vector: Byte);

implementation

procedure SendInterrupt(Destination, Vector: Byte);
begin
  RTLEventSetEvent(Interrupts[Destination]);
end;

end.
