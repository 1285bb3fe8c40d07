{ A device above the direct map gets addresses of its own. }
program HighDevices;

uses
  Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Sizes, Kernel.Mem.KernelMap, GuestChecks;

{ Cloud Hypervisor puts PCI devices just below 64 TiB. }
procedure HighDevicesStayClearOfHeapsAndStacks;
var
  Registers: PtrUInt;
begin
  Registers := PtrUInt(MapDevice(64 * TiB - 2 * PageSize, PageSize));
  Check((Registers >= HighHalfStart) and (Registers < KernelStacksStart)
    and (Registers mod LargePageSize = LargePageSize - 2 * PageSize) and IsMapped(Registers),
    'a high device has addresses of its own');
end;

begin
  HighDevicesStayClearOfHeapsAndStacks;
  WriteLn('finished');
end.
