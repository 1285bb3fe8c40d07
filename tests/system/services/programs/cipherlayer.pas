{ A toy with the shape of TLS. The client sends a key byte, and the server answers "ready". From then on each side
  sends records: two bytes of length, and so many bytes xor the key. An empty record is the orderly end. }
unit CipherLayer;

{$mode objfpc}{$H+}

interface

uses
  Anoa.Layers, Anoa.Service;

type
  TCipherLayer = class(TStreamLayer)
  private
    FKey: Byte;
    function Crypted(Bytes: PChar; Count: SizeInt): string;
    function Handshake: Boolean;
  protected
    procedure Open; override;
    function Decode: Boolean; override;
    procedure Encode(const Bytes; Count: SizeInt); override;
    procedure Finish; override;
  end;

  TCipher = class(TLayerProvider)
    function Start(Port: Word; const Service: TService; const Protocols: array of string): TService; override;
    function AdmitsAnyone: Boolean; override;
  end;

implementation

uses
  SysUtils;

function TCipherLayer.Crypted(Bytes: PChar; Count: SizeInt): string;
var
  Index: SizeInt;
begin
  SetString(Result, Bytes, Count);
  for Index := 1 to Count do
    Result[Index] := Chr(Ord(Result[Index]) xor FKey);
end;

procedure TCipherLayer.Open;
begin
  Wire.Write('key?');
end;

function TCipherLayer.Handshake: Boolean;
begin
  Result := Wire.Read(FKey, 1) = 1;
  if not Result then
    Exit;
  if FKey = 0 then
    raise Exception.Create('a weak key');
  Wire.Write('ready');
  Establish(Default(TTlsSession));
end;

function TCipherLayer.Decode: Boolean;
var
  Bytes: PChar;
  Count, Size: SizeInt;
begin
  if FKey = 0 then
    Exit(Handshake);
  Bytes := Wire.Peek(Count, 2);
  if Count < 2 then
    Exit(False);
  Size := BEtoN(PWord(Bytes)^);
  Bytes := Wire.Peek(Count, 2 + Size);
  Result := Count >= 2 + Size;
  if not Result then
    Exit;
  if Size = 0 then
    DeliverEnd
  else
    Deliver(PChar(Crypted(Bytes + 2, Size))^, Size);
  Wire.Consume(2 + Size);
end;

procedure TCipherLayer.Encode(const Bytes; Count: SizeInt);
begin
  Wire.Write(Chr(Count shr 8) + Chr(Count and $FF) + Crypted(@Bytes, Count));
end;

procedure TCipherLayer.Finish;
begin
  Wire.Write(#0#0);
end;

function TCipher.Start(Port: Word; const Service: TService; const Protocols: array of string): TService;
begin
  Result := StartLayer(TCipherLayer, Port, Service);
end;

function TCipher.AdmitsAnyone: Boolean;
begin
  Result := False;
end;

end.
