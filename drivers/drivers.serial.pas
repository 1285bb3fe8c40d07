{ The first serial port (a 16550), which every hypervisor has. It needs no set-up, so it works from the first
  instruction. }
{%link-when always}
unit Drivers.Serial;

{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Cpu;

const
  DataPort = $3F8;
  StatusPort = DataPort + 5;
  ReadyToSend = 1 shl 5;

procedure WritePlainly(Data: PByte; Count: SizeInt); public name 'anoa_write_plainly';
var
  Index: SizeInt;
begin
  for Index := 0 to Count - 1 do
  begin
    { A port that is absent reads as all ones, so this ends. }
    while ReadPort8(StatusPort) and ReadyToSend = 0 do
      Pause;
    WritePort8(DataPort, Data[Index]);
  end;
end;

end.
