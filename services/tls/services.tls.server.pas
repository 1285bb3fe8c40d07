{ The server's side: which certificate and protocol a client gets, whether it must show one itself, and its ticket. }
unit Services.Tls.Server;

{$include anoa.inc}

interface

uses
  Services.Tls.Identities, Services.Tls.Layer, Services.Tls.LibSsl, Services.Tls.Renewal;

type
  { Makes the connections of all cores from one context, whose keys seal the tickets; so any core resumes any session.
    Its file, if it has one, holds the authorities of clients. }
  TAcceptor = class(TRenewable)
  strict private
    FContext: PSSL_CTX;
    FVerifyMode: Integer;
    FFiles: TPemFiles;
    FKeysMadeAt: Int64;
  strict protected
    procedure Take(const Files: TPemFiles); override;
    procedure Tick; override;
  public
    constructor Create(const ClientRootsFiles: array of string; VerifyMode: Integer);
    function NewSsl: PSSL;
    property VerifyMode: Integer read FVerifyMode;
  end;

  TIdentities = array of TIdentity;

  { The settings of a port's layers. }
  TTlsPort = class
    Acceptor: TAcceptor;
    Identities: TIdentities;
    { As ALPN has them, each after its length. }
    Protocols: string;
  end;

  TServerLayer = class(TTlsLayer)
  private
    function Port: TTlsPort;
  strict protected
    procedure RefusePlainText; override;
  protected
    procedure Open; override;
    function Prepare: Boolean; override;
  end;

var
  { Whoever steals a ticket key can read the sessions that it has sealed (RFC 9325, 3.4). }
  TicketKeyLifeNs: Int64 = Int64(12) * 3600 * 1000000000;

implementation

uses
  CTypes, SysUtils, Anoa.Guest, Services.Crypto.LibCrypto, Services.Tls.Certificates, Services.Tls.Contexts,
  Services.Tls.Pem, Services.Tls.Tickets;

{$push}{$warn 5024 off}
{ It comes also without a name. A client whose name no certificate has gets the first, and judges for itself. Of those
  that match best OpenSSL keeps one for each kind of key, the last that it is given. }
function ChooseCertificate(Ssl: PSSL; Alert: pcint; Argument: Pointer): cint; cdecl;
var
  Port: TTlsPort;
  Name: PChar;
  Best: TNameMatch = NoMatch;
  Index: SizeInt;
  Applied: Boolean = True;
begin
  Port := TServerLayer(LayerOf(Ssl)).Port;
  Name := SSL_get_servername(Ssl, TLSEXT_NAMETYPE_host_name);
  if (Name <> nil) and (Length(Port.Identities) > 1) then
    for Index := 0 to High(Port.Identities) do
      if Port.Identities[Index].Match(Name) > Best then
        Best := Port.Identities[Index].Match(Name);
  if Best = NoMatch then
    Applied := Port.Identities[0].ApplyTo(Ssl)
  else
    for Index := High(Port.Identities) downto 0 do
      if Port.Identities[Index].Match(Name) = Best then
        Applied := Applied and Port.Identities[Index].ApplyTo(Ssl);
  Result := SSL_TLSEXT_ERR_OK;
  if not Applied then
    Result := SSL_TLSEXT_ERR_ALERT_FATAL;
end;

{ A client that speaks only other protocols is refused (RFC 7301, 3.2). }
function ChooseProtocol(Ssl: PSSL; out Chosen: PChar; out ChosenSize: cuchar; Offered: PChar; OfferedSize: cuint;
  Argument: Pointer): cint; cdecl;
var
  Port: TTlsPort;
begin
  Port := TServerLayer(LayerOf(Ssl)).Port;
  if Port.Protocols = '' then
    Result := SSL_TLSEXT_ERR_NOACK
  else if SSL_select_next_proto(Chosen, ChosenSize, PChar(Port.Protocols), Length(Port.Protocols), Offered,
    OfferedSize) = OPENSSL_NPN_NEGOTIATED then
    Result := SSL_TLSEXT_ERR_OK
  else
    Result := SSL_TLSEXT_ERR_ALERT_FATAL;
end;
{$pop}

{ Without a root, every client would be refused. }
procedure CheckForRoot(Stack: PSTACK; const Source: TPemFile);
var
  Index: Integer;
begin
  for Index := 0 to OPENSSL_sk_num(Stack) - 1 do
    if X509_self_signed(OPENSSL_sk_value(Stack, Index), 0) = 1 then
      Exit;
  Source.Reject('holds no root, which is self-signed: add the one that has issued '
    + SubjectOf(OPENSSL_sk_value(Stack, OPENSSL_sk_num(Stack) - 1)));
end;

procedure TrustClients(Context: PSSL_CTX; const Roots: TPemFile);
var
  Stack: PSTACK;
  Index: Integer;
begin
  Stack := Roots.Certificates;
  try
    CheckForRoot(Stack, Roots);
    for Index := 0 to OPENSSL_sk_num(Stack) - 1 do
      CheckMemory((X509_STORE_add_cert(SSL_CTX_get_cert_store(Context), OPENSSL_sk_value(Stack, Index)) = 1)
        and (SSL_CTX_add_client_CA(Context, OPENSSL_sk_value(Stack, Index)) = 1));
  finally
    FreeCertificates(Stack);
  end;
end;

constructor TAcceptor.Create(const ClientRootsFiles: array of string; VerifyMode: Integer);
begin
  FVerifyMode := VerifyMode;
  inherited Create(ClientRootsFiles);
end;

{ A new context has new ticket keys, so no session outlives the authority that has vouched for it. }
procedure TAcceptor.Take(const Files: TPemFiles);
var
  Context: PSSL_CTX;
  Roots: TPemFile;
begin
  Context := NewContext;
  try
    SSL_CTX_set_options(Context, SSL_OP_CIPHER_SERVER_PREFERENCE or SSL_OP_PRIORITIZE_CHACHA);
    SetUpTickets(Context);
    SSL_CTX_callback_ctrl(Context, SSL_CTRL_SET_TLSEXT_SERVERNAME_CB, @ChooseCertificate);
    SSL_CTX_set_alpn_select_cb(Context, @ChooseProtocol, nil);
    SSL_CTX_set_verify(Context, FVerifyMode, nil);
    for Roots in Files do
      TrustClients(Context, Roots);
    FFiles := Files;
    FKeysMadeAt := MonotonicNs;
    EnterCriticalSection(FLock);
    Context := InterlockedExchange(Pointer(FContext), Context);
    LeaveCriticalSection(FLock);
  finally
    SSL_CTX_free(Context);
  end;
end;

procedure TAcceptor.Tick;
begin
  if MonotonicNs - FKeysMadeAt >= TicketKeyLifeNs then
    Take(FFiles);
end;

function TAcceptor.NewSsl: PSSL;
var
  Context: PSSL_CTX;
begin
  EnterCriticalSection(FLock);
  try
    Context := FContext;
    SSL_CTX_up_ref(Context);
  finally
    LeaveCriticalSection(FLock);
  end;
  Result := SSL_new(Context);
  SSL_CTX_free(Context);
end;

function TServerLayer.Port: TTlsPort;
begin
  Result := TTlsPort(Settings);
end;

{ A client that says nothing costs no memory of OpenSSL's. }
procedure TServerLayer.Open;
begin
end;

{ No work is spent on a client that has given up while it waited for its turn. }
function TServerLayer.Prepare: Boolean;
begin
  Result := (FSsl <> nil) or not Wire.PeerFinished;
  if Result and (FSsl = nil) then
  begin
    Adopt(Port.Acceptor.NewSsl);
    SSL_set_accept_state(FSsl);
  end;
end;

procedure TServerLayer.RefusePlainText;
const
  Advice = 'This port speaks HTTPS: begin the URL with https://'#10;
var
  Count: SizeInt;
begin
  if (FSsl = nil) and Port.Protocols.Contains('http/1.') and (Wire.Peek(Count)^ in ['A'..'Z']) then
    Wire.Write(Format('HTTP/1.1 400 Bad Request'#13#10'Content-Type: text/plain'#13#10'Content-Length: %d'#13#10
      + 'Connection: close'#13#10#13#10'%s', [Length(Advice), Advice]));
  inherited RefusePlainText;
end;

end.
