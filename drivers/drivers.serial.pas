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

{ A port that is absent reads as all ones, so it is always ready. }
function PlainPortIsReady: Boolean; public name 'anoa_plain_port_is_ready';
begin
  Result := ReadPort8(StatusPort) and ReadyToSend <> 0;
end;

procedure WritePlainly(Character: Byte); public name 'anoa_write_plainly';
begin
  WritePort8(DataPort, Character);
end;

end.
