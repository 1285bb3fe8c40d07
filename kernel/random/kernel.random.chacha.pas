{ The ChaCha20 block function (RFC 8439, 2.3), from which all random numbers come. }
unit Kernel.Random.ChaCha;

{$include kernel.inc}
{$overflowchecks off}
{$rangechecks off}

interface

type
  TChaChaKey = array[0..7] of DWord;
  TChaChaBlock = array[0..15] of DWord;

{ Counter and Stream fill the last four words of the state. }
procedure MakeChaChaBlock(const Key: TChaChaKey; Counter, Stream: QWord; out Block: TChaChaBlock);

implementation

procedure QuarterRound(var A, B, C, D: DWord);
begin
  Inc(A, B);
  D := RolDWord(D xor A, 16);
  Inc(C, D);
  B := RolDWord(B xor C, 12);
  Inc(A, B);
  D := RolDWord(D xor A, 8);
  Inc(C, D);
  B := RolDWord(B xor C, 7);
end;

procedure MakeChaChaBlock(const Key: TChaChaKey; Counter, Stream: QWord; out Block: TChaChaBlock);
const
  Constant: array[1..16] of Char = 'expand 32-byte k';
var
  Start: TChaChaBlock;
  DoubleRound, Index: Integer;
begin
  Start := Default(TChaChaBlock);
  Move(Constant, Start[0], SizeOf(Constant));
  Move(Key, Start[4], SizeOf(Key));
  PQWord(@Start[12])^ := Counter;
  PQWord(@Start[14])^ := Stream;
  Block := Start;
  for DoubleRound := 1 to 10 do
  begin
    for Index := 0 to 3 do
      QuarterRound(Block[Index], Block[4 + Index], Block[8 + Index], Block[12 + Index]);
    for Index := 0 to 3 do
      QuarterRound(Block[Index], Block[4 + (Index + 1) and 3], Block[8 + (Index + 2) and 3],
        Block[12 + (Index + 3) and 3]);
  end;
  for Index := Low(Block) to High(Block) do
    Inc(Block[Index], Start[Index]);
end;

end.
