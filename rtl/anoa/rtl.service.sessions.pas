{ What a layer's handshake has settled. It is kept as one text in kernel memory, so every sandbox can read it. }
unit Rtl.Service.Sessions;

{$include anoa.inc}

interface

uses
  SysUtils;

type
  { All is empty for a connection without TLS. }
  TTlsSession = record
    Active, Resumed: Boolean;
    { Such as TLSv1.3 and TLS_AES_128_GCM_SHA256. }
    Version, Cipher: string;
    { The host that the client has asked for (SNI), and the protocol that was agreed on (ALPN). }
    ServerName, Protocol: string;
    { Of the peer's certificate, if it has shown one, which then was verified. The subject reads like CN=ada,O=Shop.
      The names are its host names, addresses, mail addresses and URIs. The fingerprint is SHA-256, in hexadecimal. }
    PeerSubject, PeerFingerprint: string;
    PeerNames: TStringArray;
  end;

{ For FreeObject. Raises an exception if the texts take more than a page. }
function PackSession(const Session: TTlsSession): Pointer;
{ Takes nil for no session. }
function UnpackSession(Block: Pointer): TTlsSession;

implementation

uses
  Kernel.Base.Sizes, Kernel.Mem.Objects, Rtl.Service.Errors;

{ Each text follows its length, so it may hold any byte. }
function Counted(const Text: RawByteString): RawByteString;
begin
  Result := Chr(Length(Text) and $FF) + Chr(Length(Text) shr 8 and $FF) + Text;
end;

function PackSession(const Session: TTlsSession): Pointer;
var
  Bytes: RawByteString;
  Name: string;
begin
  Bytes := Chr(Ord(Session.Resumed)) + Counted(Session.Version) + Counted(Session.Cipher)
    + Counted(Session.ServerName) + Counted(Session.Protocol) + Counted(Session.PeerSubject)
    + Counted(Session.PeerFingerprint);
  { A server's certificate may have more names than fit, and each of them is true by itself. }
  for Name in Session.PeerNames do
    if (Name <> '') and (Length(Bytes) + Length(Name) + 2 * SizeOf(Word) <= PageSize) then
      Bytes := Bytes + Counted(Name);
  Bytes := Bytes + Counted('');
  if Length(Bytes) > PageSize then
    RaiseOutOfRange('The size of a session''s texts', Length(Bytes), 0, PageSize);
  Result := AllocateObject(Length(Bytes));
  if Result = nil then
    OutOfMemoryError;
  Move(Pointer(Bytes)^, Result^, Length(Bytes));
end;

function UnpackSession(Block: Pointer): TTlsSession;

  function Next: string;
  begin
    SetString(Result, PChar(Block + SizeOf(Word)), PWord(Block)^);
    Inc(Block, SizeOf(Word) + Length(Result));
  end;

begin
  Result := Default(TTlsSession);
  Result.Active := Block <> nil;
  if not Result.Active then
    Exit;
  Result.Resumed := PBoolean(Block)^;
  Inc(Block);
  Result.Version := Next;
  Result.Cipher := Next;
  Result.ServerName := Next;
  Result.Protocol := Next;
  Result.PeerSubject := Next;
  Result.PeerFingerprint := Next;
  while PWord(Block)^ > 0 do
    Insert(Next, Result.PeerNames, Length(Result.PeerNames));
end;

end.
