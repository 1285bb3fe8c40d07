{ Tells BadCalls where a block of the heap, the globals and the caller's stack end. }
unit RegionEnds;

{$mode objfpc}{$H+}

interface

procedure TryCallsInGuest(Isolated: Boolean);

implementation

uses
  Kernel.Base.Sizes, Kernel.Mem.Vm.Access, BadCalls;

var
  Global: Byte;

function EndAbove(Address: Pointer): PByte;
begin
  Result := Pointer(RoundDown(PtrUInt(Address), PageSize));
  while CanCopyIn(Result, 1) do
    Inc(Result, PageSize);
end;

{ The first argument is a folder, or "sockets". }
procedure TryCallsInGuest(Isolated: Boolean);
const
  Places: array[Boolean] of TPlace = (InGuest, InSandbox);
var
  Large: Pointer;
begin
  Large := GetMem(100000);
  EndOf[Block] := EndAbove(Large);
  EndOf[Globals] := EndAbove(@Global);
  EndOf[Stack] := EndAbove(@Large);
  if ParamStr(1) = 'sockets' then
    TrySocketCalls(Places[Isolated], '/tmp')
  else
    TryFileCalls(Places[Isolated], ParamStr(1));
  FreeMem(Large);
end;

end.
