{ One core can use nearly all of a guest of 64 MiB, and then gets an exception. }
program HeapExhaustion;

uses
  SysUtils, Anoa.Cores, Kernel.Base.Sizes, GuestChecks;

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

begin
  RunWithoutLeaks([@ExhaustionIsAnException]);
end.
