{ Makes Free Pascal's own TLS client verify the server, which as it comes accepts any certificate for any name. It takes
  the place of TOpenSSLSocketHandler.Connect by that method's symbol, as the routines of Rtl.Overrides do, so it holds
  also for a handler that the program makes itself. }
{%link-when unit opensslsockets}
unit Services.Tls.Stock;

{$include anoa.inc}

interface

implementation

uses
  SysUtils, OpenSslSockets, SSockets, SslSockets, Services.Crypto.LibCrypto, Services.Tls.Contexts,
  Services.Tls.LibSsl, Services.Tls.Trust;

type
  { For its protected methods. }
  THandler = class(TOpenSSLSocketHandler)
    procedure Prepare(Session: PSSL; const Host: string);
    function Objection(Session: PSSL): string;
  end;

procedure THandler.Prepare(Session: PSSL; const Host: string);
const
  Modes: array[Boolean] of Integer = (SSL_VERIFY_PEER, SSL_VERIFY_NONE);
begin
  CheckMemory(SSL_set_fd(Session, Socket.Handle) = 1);
  { The stock code has loaded that file. }
  if CertificateData.CertCA.FileName = '' then
    UseRoots(SSL_get_SSL_CTX(Session));
  ExpectHost(Session, Host, SendHostAsSNI);
  { The handshake must go on if the program is to have the last word. }
  SSL_set_verify(Session, Modes[Assigned(OnVerifyCertificate)], nil);
end;

{ Empty if the server is accepted. }
function THandler.Objection(Session: PSSL): string;
var
  Allow: Boolean = False;
begin
  Result := '';
  ERR_clear_error;
  if SSL_do_handshake(Session) <> 1 then
    Exit(FailureOf(Session));
  if SSL_get0_peer_certificate(Session) = nil then
    Result := 'the server has shown no certificate'
  else if SSL_get_verify_result(Session) <> X509_V_OK then
    Result := FailureOf(Session)
  else if not DoVerifyCert then
    Exit('the program has refused the certificate');
  if (Result <> '') and Assigned(OnVerifyCertificate) then
    OnVerifyCertificate(Self, Allow);
  if Allow then
    Result := '';
end;

{ It raises the error itself, since its caller would only say that the connection has failed. }
function Connect(Handler: THandler): Boolean;
  public name 'OPENSSLSOCKETS$_$TOPENSSLSOCKETHANDLER_$__$$_CONNECT$$BOOLEAN';
var
  Peer: TInetSocket;
  Reason: string;
begin
  if not (Handler.Socket is TInetSocket) then
    raise ESSLSocketError.Create('TLS needs a TInetSocket, whose host is what the certificate must name');
  Peer := TInetSocket(Handler.Socket);
  try
    if not Handler.InitContext(False) then
      raise ETlsError.Create('its CertificateData cannot be used: ' + PChar(Handler.SSLLastErrorString));
    Handler.Prepare(Handler.SSL.SSL, Peer.Host);
    SSL_set_connect_state(Handler.SSL.SSL);
    Reason := Handler.Objection(Handler.SSL.SSL);
  except
    on Failure: ETlsError do
      Reason := Failure.Message;
  end;
  if Reason <> '' then
    raise ESSLSocketError.CreateFmt('Cannot connect to %s:%d: %s', [Peer.Host, Peer.Port, Reason]);
  Handler.SetSSLActive(True);
  Result := True;
end;

end.
