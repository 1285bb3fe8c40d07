{ Small blocks come in a few sizes, and each slab is cut into blocks of one size. A slab is aligned and starts
  with its record, so a block needs no header. The kernel's objects and the program's heap both build on this. }
unit Kernel.Mem.Slabs;

{$include kernel.inc}

interface

const
  BlockAlignment = 16;
  LargestSmallBlock = 16384;
  { Room for TSlab and what its owner adds. }
  SlabHeaderSize = 64;

type
  { Steps of 16 bytes up to 128, then four steps to each doubling: at most a fifth is wasted. }
  TSizeClass = 0..35;

  PSlab = ^TSlab;
  TSlab = record
    FreeBlocks: Pointer;
    Next, Previous: PSlab;
    BlockSize, BlocksInUse: LongInt;
    { The offset up to which the slab has been cut. }
    CutUpTo: LongInt;
    SizeClass: TSizeClass;
    Listed: Boolean;
    procedure Start(Wanted: TSizeClass);
    { Cuts the blocks that end at or before this offset. }
    procedure Cut(Limit: SizeInt);
    { There must be a free block. }
    function Take: Pointer; inline;
    procedure Give(Block: Pointer); inline;
  end;

  { For each size, the slabs that may have a free block. All zeroes is empty. }
  TSlabLists = record
    First: array[TSizeClass] of PSlab;
    procedure Add(Slab: PSlab);
    procedure Remove(Slab: PSlab);
    { Call it after Give, if the slab is empty or not listed. True if the slab is no longer needed. The last one
      of its size is kept, or a block that comes and goes would take a slab with it each time. }
    function Settle(Slab: PSlab): Boolean;
    { Removes one of those that were kept; nil if there is none. }
    function TakeEmpty: PSlab;
  end;

{ Size is from 1 to LargestSmallBlock. }
function SizeClassOf(Size: SizeUInt): TSizeClass; inline;
function BlockSizeOf(SizeClass: TSizeClass): SizeInt;

implementation

function SizeClassOf(Size: SizeUInt): TSizeClass;
var
  Magnitude: SizeUInt;
begin
  if Size <= 128 then
    Exit((Size - 1) shr 4);
  Magnitude := BsrQWord(Size - 1);
  Result := 4 * Magnitude + (Size - 1) shr (Magnitude - 2) - 24;
end;

function BlockSizeOf(SizeClass: TSizeClass): SizeInt;
begin
  if SizeClass < 8 then
    Result := (SizeClass + 1) * 16
  else
    Result := (SizeClass mod 4 + 5) shl (SizeClass div 4 + 3);
end;

function TSlab.Take: Pointer;
begin
  Result := FreeBlocks;
  FreeBlocks := PPointer(Result)^;
  Inc(BlocksInUse);
end;

procedure TSlab.Give(Block: Pointer);
begin
  PPointer(Block)^ := FreeBlocks;
  FreeBlocks := Block;
  Dec(BlocksInUse);
end;

procedure TSlab.Start(Wanted: TSizeClass);
begin
  Self := Default(TSlab);
  SizeClass := Wanted;
  BlockSize := BlockSizeOf(Wanted);
  CutUpTo := SlabHeaderSize;
end;

procedure TSlab.Cut(Limit: SizeInt);
var
  Block: PPointer;
begin
  while CutUpTo + BlockSize <= Limit do
  begin
    Block := Pointer(@Self) + CutUpTo;
    Block^ := FreeBlocks;
    FreeBlocks := Block;
    Inc(CutUpTo, BlockSize);
  end;
end;

procedure TSlabLists.Add(Slab: PSlab);
begin
  Slab^.Listed := True;
  Slab^.Previous := nil;
  Slab^.Next := First[Slab^.SizeClass];
  if Slab^.Next <> nil then
    Slab^.Next^.Previous := Slab;
  First[Slab^.SizeClass] := Slab;
end;

procedure TSlabLists.Remove(Slab: PSlab);
begin
  Slab^.Listed := False;
  if Slab^.Next <> nil then
    Slab^.Next^.Previous := Slab^.Previous;
  if Slab^.Previous <> nil then
    Slab^.Previous^.Next := Slab^.Next
  else
    First[Slab^.SizeClass] := Slab^.Next;
end;

function TSlabLists.Settle(Slab: PSlab): Boolean;
begin
  if not Slab^.Listed then
    Add(Slab);
  Result := (Slab^.BlocksInUse = 0) and ((Slab^.Next <> nil) or (Slab^.Previous <> nil));
  if Result then
    Remove(Slab);
end;

function TSlabLists.TakeEmpty: PSlab;
var
  SizeClass: TSizeClass;
begin
  for SizeClass := Low(TSizeClass) to High(TSizeClass) do
  begin
    Result := First[SizeClass];
    while (Result <> nil) and (Result^.BlocksInUse > 0) do
      Result := Result^.Next;
    if Result <> nil then
    begin
      Remove(Result);
      Exit;
    end;
  end;
end;

end.
