{ Checks the buffers that the program hands to system calls. The kernel cannot recover from a fault of its own. }
unit Rtl.Buffers;

{$include anoa.inc}

interface

{ Count is at least 1. A call often needs only the start of its buffer, so as a rule only that is checked. But an
  isolated handler's mistake must not end the guest: all of its buffer is checked, and made its own if it is Filled. }
function IsUsableBuffer(Buffer: Pointer; Count: SizeInt; Filled: Boolean): Boolean;

implementation

uses
  Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Sizes, Kernel.Mem.Stacks, Kernel.Process, Kernel.Sched.Threads;

function IsUsable(Address: PtrUInt; Filled: Boolean): Boolean;
begin
  Result := (IsMapped(Address) or IsInsideStack(Address)) and (not Filled or (Address >= PtrUInt(@KernelDataStart)));
end;

function IsUsableBuffer(Buffer: Pointer; Count: SizeInt; Filled: Boolean): Boolean;
var
  Page: PtrUInt;
begin
  Result := IsUsable(PtrUInt(Buffer), Filled);
  if not Result or not InSandbox then
    Exit;
  Page := RoundDown(PtrUInt(Buffer), PageSize);
  while Result and (Page < PtrUInt(Buffer) + PtrUInt(Count)) do
  begin
    Result := IsUsable(Page, Filled);
    { Takes the fault here. The kernel may fill the buffer from another core, where no handler could be ended. }
    if Result and Filled then
    begin
      InterlockedExchangeAdd(PLongInt(Page)^, 0);
      Result := HandlersMayTakePages;
      if not Result then
        CurrentProcess^.Ending := MemoryRanOut;
    end;
    Inc(Page, PageSize);
  end;
end;

end.
