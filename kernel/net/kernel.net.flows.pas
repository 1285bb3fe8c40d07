{ The four numbers that name a conversation, and hashes of them that an outsider cannot predict. }
unit Kernel.Net.Flows;

{$include kernel.inc}
{$overflowchecks off}
{$rangechecks off}

interface

uses
  Kernel.Net.Addresses;

type
  TFlow = record
    function Equals(const Other: TFlow): Boolean; inline;
    case Boolean of
      False: (RemoteAddress: TIpAddress; RemotePort, LocalPort: Word; LocalAddress: TIpAddress);
      { The part that tells flows apart, as one number. }
      True: (Key: QWord);
  end;

  { Filled with random bytes at start, and the same on every core. }
  TNetSecret = record
  private
    FMask, FFirstFactor, FSecondFactor: QWord;
    FSipKey: array[0..1] of QWord;
  public
    { Quick, for tables; it must never be shown to the network. }
    function Hash(Key: QWord): DWord; inline;
    { SipHash-1-3, for numbers that the network sees. }
    function Sign(const Flow: TFlow; Detail: QWord): DWord;
  end;

implementation

function TFlow.Equals(const Other: TFlow): Boolean;
begin
  Result := (Key = Other.Key) and (LocalAddress = Other.LocalAddress);
end;

function TNetSecret.Hash(Key: QWord): DWord;
var
  Mixed: QWord;
begin
  Mixed := (Key xor FMask) * (FFirstFactor or 1);
  Result := ((Mixed xor (Mixed shr 32)) * (FSecondFactor or 1)) shr 32;
end;

function TNetSecret.Sign(const Flow: TFlow; Detail: QWord): DWord;
const
  LastWord = 3;
  FinalRounds = 3;
var
  Words: array[0..LastWord + FinalRounds] of QWord;
  A, B, C, D: QWord;
  Round: SizeInt;
begin
  Words[0] := Flow.Key;
  Words[1] := Flow.LocalAddress;
  Words[2] := Detail;
  Words[LastWord] := QWord(8 * LastWord) shl 56;
  Words[4] := 0;
  Words[5] := 0;
  Words[6] := 0;
  A := FSipKey[0] xor $736F6D6570736575;
  B := FSipKey[1] xor $646F72616E646F6D;
  C := FSipKey[0] xor $6C7967656E657261;
  D := FSipKey[1] xor $7465646279746573;
  for Round := 0 to High(Words) do
  begin
    D := D xor Words[Round];
    A := A + B;
    C := C + D;
    B := RolQWord(B, 13) xor A;
    D := RolQWord(D, 16) xor C;
    A := RolQWord(A, 32) + D;
    C := C + B;
    B := RolQWord(B, 17) xor C;
    D := RolQWord(D, 21) xor A;
    C := RolQWord(C, 32);
    A := A xor Words[Round];
    if Round = LastWord then
      C := C xor $FF;
  end;
  Result := A xor B xor C xor D;
end;

end.
