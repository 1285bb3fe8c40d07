{ The heaps, in a guest of 64 MiB. }
program CoreMemory;

uses
  SysUtils, BaseUnix, Anoa.Cores, Kernel.Arch.Layout, Kernel.Arch.Paging, GuestChecks, Kernel.Base.Sizes,
  Kernel.Mem.KernelMap;

var
  { Cores swap blocks through these. A block starts with its size, and is filled with that size's low byte. }
  Slots: array[0..255] of Pointer;

procedure Fill(Block: PByte; Size: SizeInt);
begin
  FillChar(Block^, Size, Size and 255);
  PSizeInt(Block)^ := Size;
end;

procedure Verify(Block: PByte; Size: SizeInt);
var
  Offset: SizeInt = SizeOf(SizeInt);
begin
  while Offset < Size do
  begin
    Check(Block[Offset] = PSizeInt(Block)^ and 255, 'a block keeps its bytes');
    Inc(Offset, 1 + (Size - Offset) div 8);
  end;
end;

procedure Churn(Seed: Pointer);
var
  State: QWord;
  Round: Integer;
  Size, Old: SizeInt;
  Block: Pointer;

  function Next(Limit: QWord): SizeInt;
  begin
    State := (State * 48271) mod 2147483647;
    Result := State mod Limit;
  end;

begin
  State := PtrUInt(Seed) + 1;
  for Round := 1 to 4000 do
  begin
    Size := 8 + Next(8 shl Next(16));
    Block := InterlockedExchange(Slots[Next(Length(Slots))], nil);
    Old := 0;
    if Block <> nil then
      Old := PSizeInt(Block)^;
    Verify(Block, Old);
    ReAllocMem(Block, Size);
    if Old > Size then
      Old := Size;
    Verify(Block, Old);
    Check((MemSize(Block) >= PtrUInt(Size)) and (PtrUInt(Block) mod 16 = 0), 'a block is large enough and aligned');
    Fill(Block, Size);
    FreeMem(InterlockedExchange(Slots[Next(Length(Slots))], Block));
  end;
end;

procedure BlocksTravelBetweenCores;
var
  Tasks: array[0..3] of TTask;
  Index: Integer;
begin
  for Index := 0 to High(Tasks) do
    Tasks[Index] := Spawn(Index mod CoreCount, @Churn, Pointer(PtrUInt(Index)));
  for Index := 0 to High(Tasks) do
    Tasks[Index].Join;
  for Index := 0 to High(Slots) do
    FreeMem(Slots[Index]);
end;

{ Returns how many bytes could be had. }
function Exhaust(BlockSize: SizeInt): SizeInt;
var
  Chain, Block: PPointer;
begin
  Chain := nil;
  Result := 0;
  try
    repeat
      Block := GetMem(BlockSize);
      Block^ := Chain;
      Chain := Block;
      Inc(Result, BlockSize);
    until False;
  except
    on E: EOutOfMemory do
      Check(Format('%s, after %d bytes', [E.Message, Result]) <> '', 'the handler has a little memory');
  end;
  while Chain <> nil do
  begin
    Block := Chain;
    Chain := Block^;
    FreeMem(Block);
  end;
end;

procedure UseAllMemory;
var
  Size: SizeInt;
begin
  for Size in specialize TArray<SizeInt>.Create(128, 1 * MiB, 4096) do
    Check(Exhaust(Size) > 48 * MiB, 'one core can use nearly all of RAM');
  FreeMem(GetMem(48 * MiB));
end;

procedure ExhaustionIsAnException;
begin
  UseAllMemory;
  CallOn(CoreCount - 1, @UseAllMemory);
  CheckEqual(Exhaust(High(SizeInt)), 0, 'an absurd size');
end;

var
  Spinning: LongInt;

procedure Spin(Unused: Pointer);
begin
  InterlockedIncrement(Spinning);
  while InterlockedExchangeAdd(Spinning, 0) > 0 do
    ;
end;

procedure BusyCoresGivePages;
var
  Core: Integer;
begin
  for Core := 1 to CoreCount - 1 do
    Spawn(Core, @Spin);
  while Spinning < CoreCount - 1 do
    Sleep(1);
  FreeMem(GetMem(48 * MiB));
  Spinning := 0;
end;

procedure MappingsAndWrongPointers;
var
  Mapping: PByte;
  Caught: Boolean = False;
begin
  Mapping := FpMmap(nil, 10000, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0);
  Check((PtrUInt(Mapping) mod 4096 = 0) and (Mapping[9999] = 0), 'a mapping is aligned and zeroed');
  CheckEqual(FpMunmap(Mapping, 10000), 0, 'and can be given back');
  try
    FreeMem(@Slots);
  except
    on EInvalidPointer do
      Caught := True;
  end;
  Check(Caught, 'freeing what is no block raises');
end;

procedure AllocMemClearsTheWholeBlock;
var
  Block: PByte;
begin
  Block := GetMem(100);
  FillChar(Block^, MemSize(Block), 1);
  FreeMem(Block);
  Block := AllocMem(100);
  CheckEqual(Block[MemSize(Block) - 1], 0, 'the last byte');
  FreeMem(Block);
end;

{ Cloud Hypervisor puts PCI devices just below 64 TiB. }
procedure HighDevicesStayClearOfHeapsAndStacks;
var
  Registers: PtrUInt;
begin
  Registers := PtrUInt(MapDevice(64 * TiB - 2 * PageSize, PageSize));
  Check((Registers >= HeapsEnd) and (Registers < StacksStart)
    and (Registers mod LargePageSize = LargePageSize - 2 * PageSize) and IsMapped(Registers), 'a high device has addresses of its own');
end;

begin
  HighDevicesStayClearOfHeapsAndStacks;
  RunWithoutLeaks([@BlocksTravelBetweenCores, @ExhaustionIsAnException, @BusyCoresGivePages,
    @MappingsAndWrongPointers, @AllocMemClearsTheWholeBlock]);
end.
