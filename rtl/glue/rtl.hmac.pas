{ The two digests of the stock unit HMAC, for keys of any length. }
{%link-when unit hmac}
unit Rtl.Hmac;

{$include anoa.inc}

interface

implementation

uses
  Md5, Sha1, Rtl.Overrides;

type
  THash = function(const Bytes: RawByteString): RawByteString;

{ RFC 2104, 2. }
function Authenticate(Hash: THash; Key: RawByteString; const Message: RawByteString): RawByteString;

  function HashAfterKey(Pad: Byte; const Bytes: RawByteString): RawByteString;
  const
    BlockSize = 64;
  var
    Joined: RawByteString;
    Index: SizeInt;
  begin
    if Length(Key) > BlockSize then
      Key := Hash(Key);
    Joined := StringOfChar(Chr(Pad), BlockSize + Length(Bytes));
    for Index := 1 to Length(Key) do
      Joined[Index] := Chr(Ord(Key[Index]) xor Pad);
    Move(PChar(Bytes)^, PChar(Joined)[BlockSize], Length(Bytes));
    Result := Hash(Joined);
  end;

begin
  Result := HashAfterKey($5C, HashAfterKey($36, Message));
end;

function HashMd5(const Bytes: RawByteString): RawByteString;
var
  Digest: TMd5Digest;
begin
  Digest := Md5Buffer(PChar(Bytes)^, Length(Bytes));
  SetString(Result, PChar(@Digest), SizeOf(Digest));
end;

function HashSha1(const Bytes: RawByteString): RawByteString;
var
  Digest: TSha1Digest;
begin
  Digest := Sha1Buffer(PChar(Bytes)^, Length(Bytes));
  SetString(Result, PChar(@Digest), SizeOf(Digest));
end;

function HmacMd5Digest(const Key, Message: string): TMd5Digest; public name StockHmacMd5;
begin
  Result := TMd5Digest(Pointer(Authenticate(@HashMd5, Key, Message))^);
end;

function HmacSha1Digest(const Key, Message: string): TSha1Digest; public name StockHmacSha1;
begin
  Result := TSha1Digest(Pointer(Authenticate(@HashSha1, Key, Message))^);
end;

end.
