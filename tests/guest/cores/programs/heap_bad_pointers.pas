{ What is no block in use raises in FreeMem, ReAllocMem and MemSize, on any core, and leaves the heap whole. }
program HeapBadPointers;

{$modeswitch nestedprocvars}

uses
  SysUtils, Anoa.Cores, Kernel.Arch.Layout, Kernel.Base.Sizes, GuestChecks;

type
  TCall = (Freeing, Growing, Shrinking, Emptying, Measuring);

var
  Global: array[0..31] of Byte;

function Raised(Call: TCall; Block: Pointer): string;
begin
  Result := 'nothing';
  try
    case Call of
      Freeing: FreeMem(Block);
      Growing: ReAllocMem(Block, 300 * KiB);
      Shrinking: ReAllocMem(Block, 1);
      Emptying: ReAllocMem(Block, 0);
      Measuring: MemSize(Block);
    end;
  except
    on EInvalidPointer do
      Result := 'EInvalidPointer';
    on EAccessViolation do
      Result := 'EAccessViolation';
  end;
end;

procedure CheckRefused(Block: Pointer; const What: string);

  procedure TryEachCall;
  var
    Call: TCall;
  begin
    for Call in TCall do
      Check(Raised(Call, Block) <> 'nothing', Format('%s: call %d on core %d', [What, Ord(Call), CurrentCore]));
  end;

var
  Core: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @TryEachCall);
end;

procedure OutsideTheHeaps;
var
  Local: Int64;
begin
  CheckEqual(Raised(Freeing, @Global), 'EInvalidPointer', 'freeing what is no block raises');
  Check(Raised(Measuring, nil) <> 'nothing', 'nil has no size');
  CheckRefused(@Global, 'a global');
  CheckRefused(@Local, 'a local');
  CheckRefused(Pointer(16), 'nearly nil');
  CheckRefused(Pointer(QWord(1) shl 60), 'no address');
end;

procedure BetweenTheBlocks;
begin
  CheckRefused(Pointer(HeapsStart + 64), 'the records of a heap');
  CheckRefused(Pointer(HeapsStart + GiB + 64), 'an unmapped address');
  CheckRefused(Pointer(HeapsEnd - HeapRangeSize + 64), 'the heap of no core');
end;

procedure InsideABlock;
var
  Block: PByte;
begin
  Block := AllocMem(3000);
  CheckRefused(Block + 1, 'an odd address');
  CheckRefused(Block + 16, 'the inside of a small block');
  FreeMem(Block);
  Block := GetMem(200 * KiB);
  { Where a span would start, the block holds a copy of a true one. }
  Move(Block[-64], Block[64 * KiB - 64], 64);
  CheckRefused(Block - 16, 'the record of a span');
  CheckRefused(Block + 16, 'the inside of a large block');
  CheckRefused(Block + 64 * KiB, 'the far inside of a large block');
  FreeMem(Block);
end;

procedure NeverAllocated;
var
  Block: PByte;
begin
  Block := GetMem(1700);
  CheckRefused(Block - MemSize(Block), 'the block before');
  CheckRefused(Block + MemSize(Block), 'the block after');
  FreeMem(Block);
end;

procedure FreeBlock(Block: Pointer);
begin
  FreeMem(Block);
end;

{ Raising takes blocks of none of these sizes. The largest is unmapped as it is freed. }
procedure FreedAlready;
const
  Sizes: array[1..3] of SizeInt = (5000, 100 * KiB, 12 * MiB);
var
  Blocks: array[1..3] of Pointer;
  Size: SizeInt;
  Core, Index: Integer;
begin
  for Size in Sizes do
    for Core := 0 to CoreCount - 1 do
    begin
      for Index := 1 to 3 do
        Blocks[Index] := GetMem(Size);
      CallOn(Core, @FreeBlock, Blocks[1]);
      CallOn(Core, @FreeBlock, Blocks[2]);
      CheckRefused(Blocks[1], 'a freed block');
      CheckRefused(Blocks[2], 'the block freed last');
      FreeMem(Blocks[3]);
    end;
end;

begin
  RunWithoutLeaks([@OutsideTheHeaps, @BetweenTheBlocks, @InsideABlock, @NeverAllocated, @FreedAlready]);
end.
