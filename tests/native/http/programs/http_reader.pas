{ Reads each line's bytes as a connection's, and prints the requests in them. It fails unless every way of splitting
  the bytes gives the same. Arguments: the limits for the head and the body, and the free memory. }
program Http_Reader;

{$include anoa.inc}

uses
  Math, SysUtils, HexLines, Services.Http.Core.Errors, Services.Http.Core.Types, Services.Http.H1.Head,
  Services.Http.H1.Reader;

var
  Limits: THttpLimits;

function FreeMemory: SizeInt;
begin
  Result := StrToInt64(ParamStr(3));
end;

function Describe(const Request: TParsedRequest): string;

  function Part(const Extent: TExtent): string;
  begin
    Result := ToHex(Extent.Within(Request.Text.Data).Text) + ',';
  end;

begin
  Result := Part(Request.Head.Method) + Part(Request.Head.Path) + Part(Request.Head.Query) + ToHex(Request.Body) +
    ',' + ToHex(BoolToStr(Request.Head.KeepsAlive, 'open', 'close')) + ' ';
end;

{ Each piece lies in a block of its own, spoilt after use, as the network's buffers are. }
function ReadAll(const Bytes: string; LongestPiece: SizeInt): string;
var
  Reader: TRequestReader;
  Piece: string;
  At, Taken: SizeInt;
begin
  Result := '';
  Reader := TRequestReader.Create(@Limits, @FreeMemory);
  At := 1;
  while (At <= Length(Bytes)) and (Reader.State <> RequestRefused) do
  begin
    Piece := Copy(Bytes, At, IfThen(LongestPiece = MaxInt, MaxInt, 1 + Random(LongestPiece)));
    UniqueString(Piece);
    Taken := Reader.Feed(PChar(Piece), Length(Piece));
    Assert((Taken = Length(Piece)) or (Reader.State >= RequestReady));
    FillChar(Piece[1], Length(Piece), '?');
    Inc(At, Taken);
    if Reader.State = RequestReady then
    begin
      Result := Result + Describe(Reader.Request);
      Reader.Reset;
    end;
  end;
  if Reader.State = RequestRefused then
    Result := Result + IntToStr(RefusalAnswers[Reader.Request.Head.Refusal].Status)
  else if Reader.Request.Text.Count > 0 then
    Result := Result + 'more';
  Reader.Free;
end;

const
  LongestPieces: array[0..3] of SizeInt = (1, 3, 20, 1500);

var
  Bytes, Whole: string;
  Longest: SizeInt;
begin
  RandSeed := 1;
  Limits := DefaultLimits;
  Limits.MaxHeaderBytes := StrToInt(ParamStr(1));
  Limits.MaxBodyBytes := StrToInt(ParamStr(2));
  while ReadHexLine(Bytes) do
  begin
    Whole := ReadAll(Bytes, MaxInt);
    for Longest in LongestPieces do
      Assert(ReadAll(Bytes, Longest) = Whole, 'splitting changes ' + ToHex(Copy(Bytes, 1, 100)));
    WriteLn(Whole);
  end;
  WriteLn('finished');
end.
