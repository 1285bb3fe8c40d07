{ A copy that survives a bad address. copy.s has its instructions. }
unit Kernel.Arch.Copy;

{$include kernel.inc}

interface

{ False if it met a fault that could not be resolved; a part may have been copied. The ranges must not overlap. }
function TryCopy(Target, Source: Pointer; Count: SizeUInt): Boolean; external name 'anoa_copy';
{ For the fault handler: if the instruction is one of TryCopy's, moves on to where that gives up. }
function FixUpCopy(var Instruction: PtrUInt): Boolean;

implementation

procedure GiveUp; external name 'anoa_copy_failed';

function FixUpCopy(var Instruction: PtrUInt): Boolean;
begin
  Result := (Instruction >= PtrUInt(@TryCopy)) and (Instruction < PtrUInt(@GiveUp));
  if Result then
    Instruction := PtrUInt(@GiveUp);
end;

end.
