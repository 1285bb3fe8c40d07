{ Numbers as they travel: network byte order, and the Internet checksum (RFC 1071). }
unit Kernel.Net.Buffer.Wire;

{$include kernel.inc}

interface

uses
  Kernel.Net.Buffer.Packets;

{ To or from network byte order. The run-time library's routines for this cost a call. }
function Swap16(Value: Word): Word; inline;
function Swap32(Value: DWord): DWord; inline;

{ Sums are taken over the bytes as they lie in memory, so a folded sum is stored without swapping.
  Data that includes its correct checksum folds to ValidSum. }
const
  ValidSum = $FFFF;

function Fold(Sum: QWord): Word; inline;
function SumOfBytes(Data: PByte; Count: SizeInt): QWord;
{ From Offset, which lies in the first piece, to the end of the chain. }
function SumOfChain(Piece: PPacket; Offset: SizeInt): QWord;

implementation

function Swap16(Value: Word): Word;
begin
  Result := RorWord(Value, 8);
end;

function Swap32(Value: DWord): DWord;
begin
  Result := RorDWord(Value and $00FF00FF, 8) or (RolDWord(Value, 8) and $00FF00FF);
end;

{$push}{$overflowchecks off}{$rangechecks off}
{ Adding a number to itself with its halves swapped leaves their sum, carry included, in the upper half. }
function Fold(Sum: QWord): Word;
var
  Half: DWord;
begin
  Half := (Sum + RorQWord(Sum, 32)) shr 32;
  Result := DWord(Half + RorDWord(Half, 16)) shr 16;
end;
{$pop}

function SumOfBytes(Data: PByte; Count: SizeInt): QWord;
begin
  Result := 0;
  while Count >= 16 do
  begin
    Result := Result + PDWord(Data)[0] + PDWord(Data)[1] + PDWord(Data)[2] + PDWord(Data)[3];
    Inc(Data, 16);
    Dec(Count, 16);
  end;
  while Count >= 2 do
  begin
    Inc(Result, PWord(Data)^);
    Inc(Data, 2);
    Dec(Count, 2);
  end;
  if Count = 1 then
    Inc(Result, Data^);
end;

function SumOfChain(Piece: PPacket; Offset: SizeInt): QWord;
var
  Sum: QWord;
  AtOddByte: Boolean;
begin
  Result := 0;
  AtOddByte := False;
  repeat
    Sum := SumOfBytes(Piece^.Data + Offset, Piece^.Length - Offset);
    if AtOddByte then
      Sum := Swap16(Fold(Sum));
    Inc(Result, Sum);
    AtOddByte := AtOddByte xor Odd(Piece^.Length - Offset);
    Offset := 0;
    Piece := Piece^.More;
  until Piece = nil;
end;

end.
