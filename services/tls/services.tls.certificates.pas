{ What a certificate says, as text. }
unit Services.Tls.Certificates;

{$include anoa.inc}

interface

uses
  SysUtils, Services.Crypto.LibCrypto;

type
  TNameKinds = set of 0..8;

{ Such as CN=ada,O=Shop (RFC 4514). }
function SubjectOf(Certificate: PX509): string;
{ Its alternative names of these kinds. }
function NamesOf(Certificate: PX509; Kinds: TNameKinds): TStringArray;
function FingerprintOf(Certificate: PX509): string;
{ In ISO 8601. }
function TimeText(Time: Pointer): string;

implementation

uses
  CTypes, Sockets, Services.Tls.Contexts;

function NewText: PBIO;
begin
  Result := BIO_new(BIO_s_mem);
  CheckMemory(Result <> nil);
end;

function TakeText(Bio: PBIO; Written: Boolean): string;
var
  Bytes: PChar = nil;
  Count: clong;
begin
  try
    CheckMemory(Written);
    Count := BIO_ctrl(Bio, BIO_CTRL_INFO, 0, @Bytes);
    SetString(Result, Bytes, Count);
  finally
    BIO_free(Bio);
  end;
end;

function SubjectOf(Certificate: PX509): string;
var
  Bio: PBIO;
begin
  Bio := NewText;
  Result := TakeText(Bio, X509_NAME_print_ex(Bio, X509_get_subject_name(Certificate), 0, XN_FLAG_RFC2253_UTF8) >= 0);
end;

function TimeText(Time: Pointer): string;
const
  ASN1_DTFLGS_ISO8601 = 1;
var
  Bio: PBIO;
begin
  Bio := NewText;
  ASN1_TIME_print_ex(Bio, Time, ASN1_DTFLGS_ISO8601);
  Result := TakeText(Bio, True);
end;

function AddressText(const Bytes: string): string;
begin
  case Length(Bytes) of
    SizeOf(TInAddr): Result := NetAddrToStr(PInAddr(Bytes)^);
    SizeOf(TIn6Addr): Result := LowerCase(NetAddrToStr6(PIn6Addr(Bytes)^));
  else
    Result := '';
  end;
end;

function NamesOf(Certificate: PX509; Kinds: TNameKinds): TStringArray;
var
  Names: PSTACK;
  Index, Kind: cint;
  Value: Pointer;
  Name: string;
begin
  Result := nil;
  Names := X509_get_ext_d2i(Certificate, NID_subject_alt_name, nil, nil);
  try
    for Index := 0 to OPENSSL_sk_num(Names) - 1 do
    begin
      Value := GENERAL_NAME_get0_value(OPENSSL_sk_value(Names, Index), Kind);
      if not (Kind in Kinds) then
        Continue;
      SetString(Name, ASN1_STRING_get0_data(Value), ASN1_STRING_length(Value));
      if Kind = GEN_IPADD then
        Name := AddressText(Name);
      Insert(Name, Result, Length(Result));
    end;
  finally
    GENERAL_NAMES_free(Names);
  end;
end;

function FingerprintOf(Certificate: PX509): string;
var
  Digest: array[1..EVP_MAX_MD_SIZE] of Byte;
  Size, Index: cuint;
begin
  CheckMemory(X509_digest(Certificate, EVP_sha256, @Digest, Size) = 1);
  Result := '';
  for Index := 1 to Size do
    Result := Result + LowerCase(HexStr(Digest[Index], 2));
end;

end.
