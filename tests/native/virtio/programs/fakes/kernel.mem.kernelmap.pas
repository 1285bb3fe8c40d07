{ A model of a device has its registers at the test's own addresses. }
unit Kernel.Mem.KernelMap;

{$include kernel.inc}
{$warn 5024 off}

interface

function MapDevice(Physical, Size: QWord): Pointer;

implementation

function MapDevice(Physical, Size: QWord): Pointer;
begin
  Result := Pointer(PtrUInt(Physical));
end;

end.
