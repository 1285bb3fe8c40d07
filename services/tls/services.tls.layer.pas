{ TLS as a stream layer, for either side. OpenSSL is given whole records only: half a one stays on the wire, where it
  takes no more memory than its bytes, and where the kernel sees that the peer has stalled. }
unit Services.Tls.Layer;

{$include anoa.inc}

interface

uses
  Anoa.Layers, Anoa.Service, Services.Tls.LibSsl;

type
  TTlsLayer = class abstract(TStreamLayer)
  private
    { What OpenSSL has yet to read of the present record. }
    FInput: PChar;
    FInputCount: SizeInt;
  strict private
    FEstablished: Boolean;
    function Session: TTlsSession;
    procedure Fail;
    procedure ReadRecord;
  strict protected
    FSsl: PSSL;
    { Takes it over, and connects it to the wire. }
    procedure Adopt(Ssl: PSSL);
    procedure Shake;
    procedure RefusePlainText; virtual;
  protected
    function Decode: Boolean; override;
    procedure Encode(const Bytes; Count: SizeInt); override;
    procedure Finish; override;
    { Before each record of the handshake. False if it has ended the connection. }
    function Prepare: Boolean; virtual;
  public
    destructor Destroy; override;
  end;

{ The layer that has adopted it. }
function LayerOf(Ssl: PSSL): TTlsLayer;

implementation

uses
  CTypes, Math, Services.Crypto.LibCrypto, Services.Tls.Certificates, Services.Tls.Contexts;

type
  { RFC 8446, 5.1. }
  PRecordHeader = ^TRecordHeader;
  TRecordHeader = packed record
    Kind, MajorVersion, MinorVersion: Byte;
    Size: Word;
  end;

const
  RecordKinds = [20..23];
  { RFC 5246, 6.2.3. }
  LargestRecord = MaxLayerPiece + 2048;
  RetryFlags = BIO_FLAGS_READ or BIO_FLAGS_SHOULD_RETRY;

var
  WireMethod: PBIO_METHOD;

function LayerOf(Ssl: PSSL): TTlsLayer;
begin
  Result := TTlsLayer(BIO_get_data(SSL_get_rbio(Ssl)));
end;

function ReadFromWire(Bio: PBIO; Target: PChar; Count: cint): cint; cdecl;
var
  Layer: TTlsLayer;
begin
  Layer := TTlsLayer(BIO_get_data(Bio));
  if Layer.FInputCount = 0 then
  begin
    BIO_set_flags(Bio, RetryFlags);
    Exit(-1);
  end;
  BIO_clear_flags(Bio, RetryFlags);
  Result := Min(Count, Layer.FInputCount);
  Move(Layer.FInput^, Target^, Result);
  Inc(Layer.FInput, Result);
  Dec(Layer.FInputCount, Result);
end;

{ Short of memory, the wire is reset. The exception must not pass through OpenSSL. }
function WriteToWire(Bio: PBIO; Source: PChar; Count: cint): cint; cdecl;
begin
  try
    TTlsLayer(BIO_get_data(Bio)).Wire.Write(Source^, Count);
    Result := Count;
  except
    Result := -1;
  end;
end;

{$push}{$warn 5024 off}
function ControlWire(Bio: PBIO; Command: cint; Number: clong; Argument: Pointer): clong; cdecl;
begin
  Result := Ord(Command = BIO_CTRL_FLUSH);
end;
{$pop}

procedure TTlsLayer.Adopt(Ssl: PSSL);
var
  Bio: PBIO;
begin
  FSsl := Ssl;
  CheckMemory(Ssl <> nil);
  Bio := BIO_new(WireMethod);
  CheckMemory(Bio <> nil);
  BIO_set_data(Bio, Self);
  SSL_set_bio(Ssl, Bio, Bio);
  { One read then takes a record's header and its body. }
  SSL_ctrl(Ssl, SSL_CTRL_SET_READ_AHEAD, 1, nil);
end;

{ The stream is cut off first, since a thread's first call of C can fail for lack of memory. }
destructor TTlsLayer.Destroy;
begin
  inherited Destroy;
  SSL_free(FSsl);
end;

function TTlsLayer.Session: TTlsSession;
var
  Protocol: PChar;
  Count: cuint;
  Peer: PX509;
begin
  Result := Default(TTlsSession);
  Result.Active := True;
  Result.Resumed := SSL_session_reused(FSsl) = 1;
  Result.Version := SSL_get_version(FSsl);
  Result.Cipher := SSL_CIPHER_get_name(SSL_get_current_cipher(FSsl));
  Result.ServerName := SSL_get_servername(FSsl, TLSEXT_NAMETYPE_host_name);
  SSL_get0_alpn_selected(FSsl, Protocol, Count);
  SetString(Result.Protocol, Protocol, Count);
  Peer := SSL_get0_peer_certificate(FSsl);
  if Peer = nil then
    Exit;
  Result.PeerSubject := SubjectOf(Peer);
  Result.PeerFingerprint := FingerprintOf(Peer);
  Result.PeerNames := NamesOf(Peer, [GEN_EMAIL, GEN_DNS, GEN_URI, GEN_IPADD]);
end;

{ OpenSSL has written its alert. }
procedure TTlsLayer.Fail;
begin
  Refuse(FailureOf(FSsl));
end;

procedure TTlsLayer.RefusePlainText;
begin
  Refuse('the peer does not speak TLS');
end;

function TTlsLayer.Prepare: Boolean;
begin
  Result := True;
end;

{ The queue of errors is the thread's, and may hold what another connection or library has left there. }
procedure TTlsLayer.Shake;
var
  Outcome: cint;
begin
  ERR_clear_error;
  Outcome := SSL_do_handshake(FSsl);
  FEstablished := Outcome = 1;
  if FEstablished then
    Establish(Session)
  else if SSL_get_error(FSsl, Outcome) <> SSL_ERROR_WANT_READ then
    Fail;
end;

{ To empty the queue beforehand would cost each request. Afterwards, a fatal alert looks like close_notify, except that
  it has undone the handshake. }
procedure TTlsLayer.ReadRecord;
var
  Piece: array[1..MaxLayerPiece] of Byte;
  Count, Outcome: cint;
begin
  Count := SSL_read(FSsl, @Piece, SizeOf(Piece));
  if Count > 0 then
  begin
    Deliver(Piece, Count);
    Exit;
  end;
  ERR_clear_error;
  Outcome := SSL_get_error(FSsl, Count);
  if (Outcome = SSL_ERROR_ZERO_RETURN) and (SSL_is_init_finished(FSsl) = 1) then
    DeliverEnd
  else if Outcome <> SSL_ERROR_WANT_READ then
    Fail;
end;

function TTlsLayer.Decode: Boolean;
var
  Header: PRecordHeader;
  Count, Size: SizeInt;
begin
  Result := False;
  if Wire.Available < SizeOf(TRecordHeader) then
    Exit;
  Header := PRecordHeader(Wire.Peek(Count, SizeOf(TRecordHeader)));
  if not (Header^.Kind in RecordKinds) or (BEtoN(Header^.Size) > LargestRecord) then
  begin
    RefusePlainText;
    Exit;
  end;
  Size := SizeOf(TRecordHeader) + BEtoN(Header^.Size);
  if (Wire.Available < Size) or not (FEstablished or Prepare) then
    Exit;
  FInput := Wire.Peek(Count, Size);
  FInputCount := Size;
  if FEstablished then
    ReadRecord
  else
    Shake;
  Wire.Consume(Size);
  FInputCount := 0;
  Result := True;
end;

procedure TTlsLayer.Encode(const Bytes; Count: SizeInt);
begin
  if SSL_write(FSsl, @Bytes, Count) = Count then
    Exit;
  ERR_clear_error;
  Wire.Abort;
end;

procedure TTlsLayer.Finish;
begin
  if SSL_shutdown(FSsl) < 0 then
    ERR_clear_error;
end;

initialization
  WireMethod := BIO_meth_new(BIO_get_new_index or BIO_TYPE_SOURCE_SINK, 'wire');
  CheckMemory(WireMethod <> nil);
  BIO_meth_set_read(WireMethod, @ReadFromWire);
  BIO_meth_set_write(WireMethod, @WriteToWire);
  BIO_meth_set_ctrl(WireMethod, @ControlWire);
end.
