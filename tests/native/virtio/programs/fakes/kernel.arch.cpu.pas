{ The two ports of PCI's configuration space, in front of an array. }
unit Kernel.Arch.Cpu;

{$include kernel.inc}
{$warn 5024 off}

interface

var
  { Of bus 0, by device and function. }
  PciSpace: array[Byte, 0..63] of DWord;
  PciReads: Integer;

procedure FullBarrier;
procedure Pause;
function ReadPort32(Port: Word): DWord;
procedure WritePort32(Port: Word; Value: DWord);

implementation

var
  Selected: DWord;

procedure FullBarrier;
begin
end;

procedure Pause;
begin
end;

function ReadPort32(Port: Word): DWord;
begin
  Inc(PciReads);
  Result := PciSpace[Selected shr 8 and $FFFF, Selected and $FF div 4];
end;

{ The space is read-only. }
procedure WritePort32(Port: Word; Value: DWord);
begin
  if Port = $CF8 then
    Selected := Value;
end;

end.
