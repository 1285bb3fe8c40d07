{ A certificate with its chain and its key, as this side shows it to a peer. }
unit Services.Tls.Identities;

{$include anoa.inc}

interface

uses
  SysUtils, Services.Crypto.LibCrypto, Services.Tls.LibSsl, Services.Tls.Renewal;

type
  TNameMatch = (NoMatch, WildcardMatch, ExactMatch);

  { Any core may use it. }
  TIdentity = class(TRenewable)
  strict private type
    TParts = record
      Own: PX509;
      Issuers: PSTACK;
      Key: PEVP_PKEY;
      HostNames: TStringArray;
      function ApplyTo(Ssl: PSSL): Boolean;
      procedure Release;
    end;
  strict private
    FParts: TParts;
    procedure CheckStrength(const Parts: TParts; const Files: TPemFiles);
  strict protected
    procedure Take(const Files: TPemFiles); override;
  public
    constructor Create(const CertificateFile, KeyFile: string);
    { These two raise nothing. }
    function Match(HostName: PChar): TNameMatch;
    function ApplyTo(Ssl: PSSL): Boolean;
  end;

implementation

uses
  Anoa.Guest, Services.Tls.Certificates, Services.Tls.Contexts, Services.Tls.Pem;

function Described(Chain: PSTACK; Index: Integer): string;
begin
  Result := Format('certificate %d (%s)', [Index + 1, SubjectOf(OPENSSL_sk_value(Chain, Index))]);
end;

procedure CheckKey(Chain: PSTACK; Key: PEVP_PKEY; const Files: TPemFiles);
var
  Index: Integer;
begin
  for Index := 0 to OPENSSL_sk_num(Chain) - 1 do
    if X509_check_private_key(OPENSSL_sk_value(Chain, Index), Key) = 1 then
    begin
      if Index > 0 then
        Files[0].Reject('is in the wrong order: the key belongs to ' + Described(Chain, Index)
          + ', which must be first');
      Exit;
    end;
  Files[1].Reject('is not the key of ' + Described(Chain, 0) + ' in ' + Files[0].Path);
end;

procedure CheckChain(Chain: PSTACK; const Source: TPemFile);
const
  { A certificate may be used at once, by a guest whose clock is behind its issuer's. }
  ToleranceSeconds = 3600;
var
  Index: Integer;
  Certificate: PX509;
  Seconds: Int64;
begin
  Seconds := UnixTimeNs div 1000000000;
  for Index := 0 to OPENSSL_sk_num(Chain) - 1 do
  begin
    Certificate := OPENSSL_sk_value(Chain, Index);
    if ASN1_TIME_cmp_time_t(X509_get0_notAfter(Certificate), Seconds) < 0 then
      Source.Reject('has expired: ' + Described(Chain, Index) + ' ended at '
        + TimeText(X509_get0_notAfter(Certificate)));
    if ASN1_TIME_cmp_time_t(X509_get0_notBefore(Certificate), Seconds + ToleranceSeconds) > 0 then
      Source.Reject('is not valid yet: ' + Described(Chain, Index) + ' begins at '
        + TimeText(X509_get0_notBefore(Certificate)));
    if (Index > 0) and (X509_check_issued(Certificate, OPENSSL_sk_value(Chain, Index - 1)) <> X509_V_OK) then
      Source.Reject('is no chain: ' + Described(Chain, Index - 1) + ' must be followed by its issuer, not by '
        + Described(Chain, Index));
  end;
end;

function TIdentity.TParts.ApplyTo(Ssl: PSSL): Boolean;
begin
  Result := SSL_use_cert_and_key(Ssl, Own, Key, Issuers, 1) = 1;
end;

{ Connections hold references of their own. }
procedure TIdentity.TParts.Release;
begin
  X509_free(Own);
  FreeCertificates(Issuers);
  EVP_PKEY_free(Key);
end;

{ What OpenSSL would refuse in each handshake, it is made to refuse now. }
procedure TIdentity.CheckStrength(const Parts: TParts; const Files: TPemFiles);
var
  Context: PSSL_CTX;
  Ssl: PSSL;
begin
  Context := NewContext;
  Ssl := SSL_new(Context);
  try
    CheckMemory(Ssl <> nil);
    if not Parts.ApplyTo(Ssl) then
      Files[0].Reject('is too weak, or of no use for TLS: ' + TakeError);
  finally
    SSL_free(Ssl);
    SSL_CTX_free(Context);
  end;
end;

constructor TIdentity.Create(const CertificateFile, KeyFile: string);
begin
  inherited Create([CertificateFile, KeyFile]);
end;

procedure TIdentity.Take(const Files: TPemFiles);
var
  Parts, Former: TParts;
begin
  Parts := Default(TParts);
  try
    Parts.Issuers := Files[0].Certificates;
    Parts.Key := Files[1].PrivateKey;
    CheckKey(Parts.Issuers, Parts.Key, Files);
    CheckChain(Parts.Issuers, Files[0]);
    Parts.Own := OPENSSL_sk_shift(Parts.Issuers);
    Parts.HostNames := NamesOf(Parts.Own, [GEN_DNS]);
    CheckStrength(Parts, Files);
    EnterCriticalSection(FLock);
    Former := FParts;
    FParts := Parts;
    LeaveCriticalSection(FLock);
    Parts := Former;
  finally
    Parts.Release;
  end;
end;

{ A wildcard stands for one whole label (RFC 9525, 6.3). }
function TIdentity.Match(HostName: PChar): TNameMatch;
var
  Index: SizeInt;
  Name, Domain: PChar;
begin
  Result := NoMatch;
  Domain := StrScan(HostName, '.');
  EnterCriticalSection(FLock);
  for Index := 0 to High(FParts.HostNames) do
  begin
    Name := PChar(FParts.HostNames[Index]);
    if StrIComp(Name, HostName) = 0 then
      Result := ExactMatch
    else if (Result = NoMatch) and (Name^ = '*') and (Domain <> nil) and (StrIComp(Name + 1, Domain) = 0) then
      Result := WildcardMatch;
  end;
  LeaveCriticalSection(FLock);
end;

function TIdentity.ApplyTo(Ssl: PSSL): Boolean;
begin
  EnterCriticalSection(FLock);
  Result := FParts.ApplyTo(Ssl);
  LeaveCriticalSection(FLock);
end;

end.
