{ Blocks keep their bytes while cores pass, resize and free them. }
program HeapTravel;

uses
  Anoa.Cores, GuestChecks;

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

begin
  RunWithoutLeaks([@BlocksTravelBetweenCores]);
end.
