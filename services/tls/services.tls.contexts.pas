{ What Anoa's servers and clients have in common: the versions and ciphers that they speak, and their errors. }
unit Services.Tls.Contexts;

{$include anoa.inc}

interface

uses
  SysUtils, Services.Tls.LibSsl;

type
  ETlsError = class(Exception);

{ For a call of OpenSSL that has nothing to object to, and so can only have lacked memory. }
procedure CheckMemory(Succeeded: Boolean);
function NewContext: PSSL_CTX;
{ Why a handshake, a read or a write has failed. It empties the thread's queue of errors. }
function FailureOf(Ssl: PSSL): string;

implementation

uses
  Services.Crypto.LibCrypto;

const
  { Only those with forward secrecy and authenticated encryption (RFC 9325, 4.2). }
  Ciphers12 = 'ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:'
    + 'ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305';
  Ciphers13 = 'TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256';
  { OpenSSL's own list has finite fields, with which a client could make a handshake cost a hundred times as much. }
  Groups = 'X25519:P-256:P-384:P-521';
  { 112 bits: no RSA below 2048, and no SHA-1. }
  SecurityLevel = 2;

procedure CheckMemory(Succeeded: Boolean);
begin
  if Succeeded then
    Exit;
  ERR_clear_error;
  OutOfMemoryError;
end;

function NewContext: PSSL_CTX;
begin
  Result := SSL_CTX_new(TLS_method);
  if (Result = nil) or (SSL_CTX_set_cipher_list(Result, Ciphers12) <> 1)
    or (SSL_CTX_set_ciphersuites(Result, Ciphers13) <> 1)
    or (SSL_CTX_ctrl(Result, SSL_CTRL_SET_GROUPS_LIST, 0, PChar(Groups)) <> 1) then
  begin
    SSL_CTX_free(Result);
    raise ETlsError.Create('OpenSSL cannot be set up: ' + TakeError);
  end;
  SSL_CTX_set_security_level(Result, SecurityLevel);
  SSL_CTX_ctrl(Result, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nil);
  SSL_CTX_set_options(Result, SSL_OP_NO_RENEGOTIATION);
  { An idle connection then holds neither of its two buffers of 17 KiB. }
  SSL_CTX_ctrl(Result, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS or SSL_MODE_NO_AUTO_CHAIN, nil);
  SSL_CTX_ctrl(Result, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, nil);
end;

function FailureOf(Ssl: PSSL): string;
begin
  Result := TakeError;
  if SSL_get_verify_result(Ssl) <> X509_V_OK then
    Result := 'the certificate is refused: ' + X509_verify_cert_error_string(SSL_get_verify_result(Ssl))
  else if Result = '' then
    Result := 'the peer has ended the connection'
  else if Result = 'wrong version number' then
    Result := 'the peer does not speak TLS'
  else
    Result := 'TLS has failed: ' + Result;
end;

end.
