{ Stands in for the stock unit, which needs libc. Its routines use the one heap that there is. }
unit cmem;

{$include anoa.inc}

interface

function Malloc(Size: PtrUInt): Pointer; cdecl;
function CAlloc(ItemSize, ItemCount: PtrUInt): Pointer; cdecl;
function ReAlloc(Block: Pointer; Size: PtrUInt): Pointer; cdecl;
procedure Free(Block: Pointer); cdecl;

implementation

function Malloc(Size: PtrUInt): Pointer; cdecl;
begin
  Result := GetMem(Size);
end;

function CAlloc(ItemSize, ItemCount: PtrUInt): Pointer; cdecl;
begin
  if (ItemSize > 0) and (ItemCount > High(PtrUInt) div ItemSize) then
    Exit(nil);
  Result := AllocMem(ItemSize * ItemCount);
end;

function ReAlloc(Block: Pointer; Size: PtrUInt): Pointer; cdecl;
begin
  Result := ReAllocMem(Block, Size);
end;

procedure Free(Block: Pointer); cdecl;
begin
  FreeMem(Block);
end;

end.
