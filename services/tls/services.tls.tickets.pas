{ Which sessions a ticket may resume. OpenSSL would take any that the context has sealed, and give a new ticket for it. }
unit Services.Tls.Tickets;

{$include anoa.inc}

interface

uses
  Services.Tls.LibSsl;

procedure SetUpTickets(Context: PSSL_CTX);

implementation

uses
  CTypes, Anoa.Guest, Services.Crypto.LibCrypto;

{$warn 5024 off: callbacks}

{ A session belongs to the name that its client has asked for (RFC 6066, 3). }
function ScopeByName(Ssl: PSSL; Alert: pcint; Argument: Pointer): cint; cdecl;
var
  Names: PChar;
  Count: csize_t;
  Digest: array[1..EVP_MAX_MD_SIZE] of Char;
  Size: cuint;
begin
  Result := 1;
  if SSL_client_hello_get0_ext(Ssl, TLSEXT_TYPE_server_name, Names, Count) = 1 then
    Result := Ord((EVP_Digest(Names, Count, @Digest, Size, EVP_sha256, nil) = 1)
      and (SSL_set_session_id_context(Ssl, @Digest, Size) = 1));
end;

{ A session ends with its client's certificate. }
function JudgeTicket(Ssl: PSSL; Session: PSSL_SESSION; KeyName: PChar; KeyNameSize: csize_t; Status: cint;
  Argument: Pointer): cint; cdecl;
var
  Peer: PX509;
begin
  if not (Status in [SSL_TICKET_SUCCESS, SSL_TICKET_SUCCESS_RENEW]) then
    Exit(SSL_TICKET_RETURN_IGNORE_RENEW);
  Peer := SSL_SESSION_get0_peer(Session);
  if (Peer <> nil) and (ASN1_TIME_cmp_time_t(X509_get0_notAfter(Peer), UnixTimeNs div 1000000000) <= 0) then
    Result := SSL_TICKET_RETURN_IGNORE_RENEW
  else if Status = SSL_TICKET_SUCCESS_RENEW then
    Result := SSL_TICKET_RETURN_USE_RENEW
  else
    Result := SSL_TICKET_RETURN_USE;
end;

procedure SetUpTickets(Context: PSSL_CTX);
const
  ScopeWithoutName = 'anoa';
begin
  SSL_CTX_set_num_tickets(Context, 1);
  SSL_CTX_set_session_id_context(Context, ScopeWithoutName, Length(ScopeWithoutName));
  SSL_CTX_set_client_hello_cb(Context, @ScopeByName, nil);
  SSL_CTX_set_session_ticket_cb(Context, nil, @JudgeTicket, nil);
end;

end.
