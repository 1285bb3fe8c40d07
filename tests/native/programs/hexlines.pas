{ Carries any bytes between a Python test and a Pascal filter, as lines of hex digits. }
unit HexLines;

{$include anoa.inc}

interface

function ReadHexLine(out Bytes: string): Boolean;
function ToHex(const Bytes: RawByteString): string;

implementation

uses
  Classes, Services.Text;

function ReadHexLine(out Bytes: string): Boolean;
var
  Line: TTextBuffer;
  Piece: ShortString;
begin
  Result := not Eof;
  Line := Default(TTextBuffer);
  repeat
    Read(Piece);
    Line.Add(Piece);
  until Eoln;
  ReadLn;
  Bytes := '';
  SetLength(Bytes, Line.Count div 2);
  HexToBin(Line.Data, PChar(Bytes), Length(Bytes));
  Line.Release;
end;

function ToHex(const Bytes: RawByteString): string;
begin
  Result := '';
  SetLength(Result, 2 * Length(Bytes));
  BinToHex(PChar(Bytes), PChar(Result), Length(Bytes));
end;

initialization
  DefaultSystemCodePage := CP_UTF8;
end.
