{ A model of a device shares the test's addresses. }
unit Kernel.Arch.Layout;

{$include kernel.inc}
{$warn 5024 off}

interface

function PhysicalAddress(Address: Pointer): QWord;

implementation

function PhysicalAddress(Address: Pointer): QWord;
begin
  Result := PtrUInt(Address);
end;

end.
