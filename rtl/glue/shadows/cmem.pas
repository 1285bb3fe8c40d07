{ Stands in for the stock unit, which needs libc. GetMem stays on Anoa's heap. In a program that has libc all the same,
  these routines are C's, so that their blocks can change hands. }
unit cmem;

{$include anoa.inc}

interface

const
  LibName = 'c';

function Malloc(Size: PtrUInt): Pointer; cdecl;
function CAlloc(ItemSize, ItemCount: PtrUInt): Pointer; cdecl;
function ReAlloc(Block: Pointer; Size: PtrUInt): Pointer; cdecl;
procedure Free(Block: Pointer); cdecl;

implementation

function CMalloc(Size: PtrUInt): Pointer; cdecl; weakexternal name 'malloc';
function CCalloc(ItemSize, ItemCount: PtrUInt): Pointer; cdecl; weakexternal name 'calloc';
function CRealloc(Block: Pointer; Size: PtrUInt): Pointer; cdecl; weakexternal name 'realloc';
procedure CFree(Block: Pointer); cdecl; weakexternal name 'free';
{ By this symbol, since a program without libc may have a malloc of its own that calls this unit's. }
function LibcVersion: PChar; cdecl; weakexternal name 'gnu_get_libc_version';

function HasLibc: Boolean;
begin
  Result := Assigned(@LibcVersion);
end;

function Malloc(Size: PtrUInt): Pointer; cdecl;
begin
  if HasLibc then
    Exit(CMalloc(Size));
  Result := GetMem(Size);
end;

function CAlloc(ItemSize, ItemCount: PtrUInt): Pointer; cdecl;
begin
  if HasLibc then
    Exit(CCalloc(ItemSize, ItemCount));
  if (ItemSize > 0) and (ItemCount > High(PtrUInt) div ItemSize) then
    Exit(nil);
  Result := AllocMem(ItemSize * ItemCount);
end;

function ReAlloc(Block: Pointer; Size: PtrUInt): Pointer; cdecl;
begin
  if HasLibc then
    Exit(CRealloc(Block, Size));
  Result := ReAllocMem(Block, Size);
end;

procedure Free(Block: Pointer); cdecl;
begin
  if HasLibc then
    CFree(Block)
  else
    FreeMem(Block);
end;

end.
