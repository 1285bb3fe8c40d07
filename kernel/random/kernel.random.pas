{ Random numbers fit for secrets: one key from the hardware, and a stream of it for each core. In a clone of the
  machine, each stream takes a new key before it gives another byte. }
unit Kernel.Random;

{$include kernel.inc}

interface

procedure SetUpRandom;
{ For a driver, while the units are initialized. }
procedure AddEntropy(const Buffer; Count: SizeInt);
procedure FillRandom(out Buffer; Count: SizeInt);
function RandomQWord: QWord;

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Cpu, Kernel.Base.Cores, Kernel.Console, Kernel.Random.ChaCha,
  Kernel.Random.Generation;

type
  TStream = record
    Key: TChaChaKey;
    { The one in which the key was made, if there is a key. }
    Generation: TGeneration;
    HasKey: Boolean;
    Block: TChaChaBlock;
    BytesLeft: SizeInt;
    Counter: QWord;
  end;

var
  BootKey: TChaChaKey;
  Streams: specialize TCoreLocal<TStream>;
  MustWarn: Boolean = True;

procedure Stir(var Key: TChaChaKey; Data: PByte; Count: SizeInt);
const
  StirringStream = MaxCores;
var
  Index: SizeInt;
  Block: TChaChaBlock;
begin
  for Index := 0 to Count - 1 do
  begin
    PByte(@Key)[Index mod SizeOf(Key)] := PByte(@Key)[Index mod SizeOf(Key)] xor Data[Index];
    if ((Index + 1) mod SizeOf(Key) = 0) or (Index = Count - 1) then
    begin
      MakeChaChaBlock(Key, 0, StirringStream, Block);
      Move(Block, Key, SizeOf(Key));
    end;
  end;
end;

procedure AddEntropy(const Buffer; Count: SizeInt);
var
  Core: Integer;
begin
  Stir(BootKey, @Buffer, Count);
  MustWarn := False;
  for Core := 0 to CoreTotal - 1 do
    Streams.OnCore(Core)^.HasKey := False;
end;

procedure SetUpRandom;
var
  Seed: array[0..5] of QWord;
  Index: Integer;
begin
  Streams.Reserve;
  for Index := 0 to 3 do
    MustWarn := not ReadHardwareRandom(Seed[Index]);
  Seed[4] := ReadCycleCounter;
  Seed[5] := WallClockNow;
  Stir(BootKey, @Seed, SizeOf(Seed));
end;

{ Clones share the boot's key, which keeps the result secret, but not the generation. }
procedure Rekey(var Stream: TStream);
begin
  Stream.Generation := Generation^;
  Stream.Key := BootKey;
  Stir(Stream.Key, @Stream.Generation, SizeOf(TGeneration));
  Stream.HasKey := True;
  Stream.BytesLeft := 0;
end;

procedure Refill(var Stream: TStream);
begin
  if MustWarn then
    Log(['this machine has neither RDRAND nor virtio-rng, so its random numbers can be guessed']);
  MustWarn := False;
  Inc(Stream.Counter);
  MakeChaChaBlock(Stream.Key, Stream.Counter, CoreIndex, Stream.Block);
  Stream.BytesLeft := SizeOf(Stream.Block);
end;

procedure FillRandom(out Buffer; Count: SizeInt);
var
  Stream: ^TStream;
  Target: PByte;
  Piece: SizeInt;
begin
  Stream := Streams.Here;
  if not Stream^.HasKey or (Stream^.Generation[0] <> Generation^[0]) or (Stream^.Generation[1] <> Generation^[1]) then
    Rekey(Stream^);
  Target := @Buffer;
  while Count > 0 do
  begin
    if Stream^.BytesLeft = 0 then
      Refill(Stream^);
    Piece := Stream^.BytesLeft;
    if Piece > Count then
      Piece := Count;
    Dec(Stream^.BytesLeft, Piece);
    Move(PByte(@Stream^.Block)[Stream^.BytesLeft], Target^, Piece);
    Inc(Target, Piece);
    Dec(Count, Piece);
  end;
end;

function RandomQWord: QWord;
begin
  FillRandom(Result, SizeOf(Result));
end;

end.
