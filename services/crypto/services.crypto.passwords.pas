{ The text of a password's hash by scrypt (RFC 7914), in the PHC string format: $scrypt$ln=13,r=8,p=10$SALT$KEY, where
  salt and key are in Base64 without padding. }
unit Services.Crypto.Passwords;

{$include anoa.inc}

interface

const
  MostPasses = 256;

type
  TPasswordHash = record
    LogN, R, P: Integer;
    Salt, Key: string;
    function ToString: string;
  end;

{ Gives what is wrong, or an empty string. That never quotes the text, which may be a password by mistake. }
function ParsePasswordHash(const Text: string; out Hash: TPasswordHash): string;

implementation

uses
  Base64, SysUtils;

const
  { Bytes that all passes fill together: what HashPassword does at its highest cost. }
  MostWork = Int64(MostPasses) * 8 * 1024 * 1024;
  LongestText = 512;
  ShortestKey = 16;

function Encoded(const Bytes: string): string;
begin
  Result := EncodeStringBase64(Bytes).TrimRight('=');
end;

function Decoded(const Text: string): string;
begin
  Result := '';
  if (Text <> '') and (Length(Text) mod 4 <> 1) then
    Result := DecodeStringBase64(Text + StringOfChar('=', -Length(Text) and 3));
end;

function TPasswordHash.ToString: string;
begin
  Result := Format('$scrypt$ln=%d,r=%d,p=%d$%s$%s', [LogN, R, P, Encoded(Salt), Encoded(Key)]);
end;

{ The parts are read leniently. The text is right if they give it back. }
function ParsePasswordHash(const Text: string; out Hash: TPasswordHash): string;
var
  Parts: TStringArray = nil;
begin
  Hash := Default(TPasswordHash);
  { A column of fixed width pads it. }
  if Length(Trim(Text)) <= LongestText then
    Parts := Trim(Text).Split(['$', ',', '=']);
  if Length(Parts) = 10 then
  begin
    Hash.LogN := StrToIntDef(Parts[3], 0);
    Hash.R := StrToIntDef(Parts[5], 0);
    Hash.P := StrToIntDef(Parts[7], 0);
    Hash.Salt := Decoded(Parts[8]);
    Hash.Key := Decoded(Parts[9]);
  end;
  if Hash.ToString <> Trim(Text) then
    Exit('it is not of the form $scrypt$ln=N,r=N,p=N$SALT$HASH');
  if Length(Hash.Key) < ShortestKey then
    Exit('it has been cut short');
  if (Hash.LogN < 1) or (Hash.LogN > 24) or (Hash.R < 1) or (Hash.R > 64) or (Hash.LogN >= 16 * Hash.R)
    or (Hash.P < 1) or (Hash.P > MostPasses) or ((Int64(128) shl Hash.LogN) * Hash.R * Hash.P > MostWork) then
    Exit(Format('ln=%d,r=%d,p=%d is beyond the limits', [Hash.LogN, Hash.R, Hash.P]));
  Result := '';
end;

end.
