{ Makes Free Pascal's own TLS client verify the server, which as it comes accepts any certificate for any name. It takes
  the place of two methods of TOpenSSLSocketHandler by their symbols, as the routines of Rtl.Overrides do, so it holds
  also for a handler that the program makes itself. }
{%link-when unit opensslsockets}
unit Services.Tls.Stock;

{$include anoa.inc}

interface

implementation

uses
  SysUtils, OpenSslSockets, SSockets, SslSockets, Services.Crypto.LibCrypto, Services.Tls.Contexts,
  Services.Tls.LibSsl, Services.Tls.Trust;

const
  { From a socket that blocks, they mean that its timeout has passed. }
  Repeatable = [SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE];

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
  Outcome: Integer;
begin
  Result := '';
  ERR_clear_error;
  Outcome := SSL_do_handshake(Session);
  if SSL_get_error(Session, Outcome) in Repeatable then
    Exit('the handshake timed out');
  if Outcome <> 1 then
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

{ The stock method gives 0, as for the end of the stream, also after a fatal alert or a timeout. A client would take
  half an answer for all of it, or none for an empty one. An end without close_notify stays an end: many servers send
  none. }
function Receive(Handler: THandler; var Buffer; Count: Integer): Integer;
  public name 'OPENSSLSOCKETS$_$TOPENSSLSOCKETHANDLER_$__$$_RECV$formal$LONGINT$$LONGINT';
var
  Session: PSSL;
  Outcome: Integer;
begin
  { It forgets the last error. }
  ERR_clear_error;
  Handler.FetchErrorInfo;
  Session := Handler.SSL.SSL;
  repeat
    Result := SSL_read(Session, @Buffer, Count);
    Outcome := SSL_get_error(Session, Result);
  until not (Outcome in Repeatable) or (Handler.Socket.IOTimeout > 0);
  if (Outcome = SSL_ERROR_SSL) and (SSL_is_server(Session) = 0)
    and (ERR_peek_last_error and ERR_REASON_MASK <> SSL_R_UNEXPECTED_EOF_WHILE_READING) then
    raise ESSLSocketError.CreateFmt('Cannot read from %s:%d: %s',
      [TInetSocket(Handler.Socket).Host, TInetSocket(Handler.Socket).Port, FailureOf(Session)]);
  Handler.FetchErrorInfo;
  if Outcome in Repeatable then
    Result := -Ord(SSL_is_server(Session) = 0);
end;

end.
