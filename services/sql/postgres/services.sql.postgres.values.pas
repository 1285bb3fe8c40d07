{ Values to and from libpq. They travel as text, which the server reads as the type that the statement calls for; only
  bytes are sent as they are. }
unit Services.Sql.Postgres.Values;

{$include anoa.inc}

interface

uses
  Services.Sql.Core.Parameters, Services.Sql.Core.Results, Services.Sql.Postgres.Api;

type
  TOids = array of TOid;

  { The parallel arrays that libpq takes. }
  TBinding = record
  strict private
    FTexts: array of RawByteString;
  public
    Values: array of PChar;
    Lengths, Formats: array of LongInt;
    { Bytea for those that are sent as bytes, and none for the rest. }
    Types: TOids;
    { Wanted are the types that the server has found for the statement. }
    constructor Create(const Parameters: TParameters; const Wanted: TOids);
  end;

{ Bytea for bytes, and none for the rest. }
function DeclaredTypes(const Parameters: TParameters): TOids;
procedure AddRows(Rows: TResultSet; Answer: PGresult);

implementation

uses
  SysUtils, Services.Sql.Core.Errors, Services.Sql.Core.Numbers;

function DeclaredTypes(const Parameters: TParameters): TOids;
var
  Index: SizeInt;
begin
  Result := nil;
  SetLength(Result, Length(Parameters));
  for Index := 0 to High(Parameters) do
    if Parameters[Index].Kind = BytesParameter then
      Result[Index] := BYTEAOID;
end;

function TextOf(const Parameter: TParameter): RawByteString;
begin
  case Parameter.Kind of
    FloatParameter: Result := DoubleText(Parameter.Float);
    TimeParameter: Result := Parameter.Text + '+00';
  else
    Result := Parameter.Text;
  end;
end;

constructor TBinding.Create(const Parameters: TParameters; const Wanted: TOids);
var
  Index: SizeInt;
begin
  CheckParameterCount(Length(Wanted), Parameters);
  Self := Default(TBinding);
  SetLength(FTexts, Length(Wanted));
  SetLength(Values, Length(Wanted));
  SetLength(Lengths, Length(Wanted));
  SetLength(Formats, Length(Wanted));
  SetLength(Types, Length(Wanted));
  for Index := 0 to High(Wanted) do
  begin
    FTexts[Index] := TextOf(Parameters[Index]);
    if Length(FTexts[Index]) > High(LongInt) then
      raise SqlError(LimitExceeded, '$%d is larger than 2 GiB', [Index + 1]);
    if Parameters[Index].Kind <> NullParameter then
      Values[Index] := PChar(FTexts[Index]);
    Lengths[Index] := Length(FTexts[Index]);
    { As text, a string for a bytea would have its backslashes read as escapes. }
    Formats[Index] := Ord(Wanted[Index] = BYTEAOID);
    if Wanted[Index] = BYTEAOID then
      Types[Index] := BYTEAOID
    else if Pos(#0, FTexts[Index]) > 0 then
      raise SqlError(CharacterNotInRepertoire, '$%d holds a NUL, which PostgreSQL keeps only in a bytea', [Index + 1]);
  end;
end;

function KindOf(Oid: TOid): TValueKind;
begin
  case Oid of
    BOOLOID: Result := BooleanKind;
    BYTEAOID: Result := BytesKind;
    INT2OID, INT4OID, INT8OID, OIDOID, NUMERICOID: Result := DecimalKind;
    FLOAT4OID, FLOAT8OID: Result := FloatKind;
    TIMESTAMPOID, TIMESTAMPTZOID: Result := TimeKind;
    JSONOID, JSONBOID: Result := JsonKind;
  else
    Result := TextKind;
  end;
end;

procedure AddBytes(Rows: TResultSet; Escaped: PChar);
var
  Bytes: PChar;
  Count: SizeUInt;
begin
  Bytes := PQunescapeBytea(Escaped, Count);
  if Bytes = nil then
    OutOfMemoryError;
  try
    Rows.Add(BytesKind, Bytes, Count);
  finally
    PQfreemem(Bytes);
  end;
end;

procedure AddValue(Rows: TResultSet; Answer: PGresult; Row, Column: Integer);
var
  Kind: TValueKind;
begin
  Kind := KindOf(PQftype(Answer, Column));
  if PQgetisnull(Answer, Row, Column) then
    Rows.Add(NullKind, nil, 0)
  else if Kind = BooleanKind then
    Rows.Add(Kind, BooleanTexts[PQgetvalue(Answer, Row, Column)^ = 't'])
  else if Kind = BytesKind then
    AddBytes(Rows, PQgetvalue(Answer, Row, Column))
  else
    Rows.Add(Kind, PQgetvalue(Answer, Row, Column), PQgetlength(Answer, Row, Column));
end;

procedure AddRows(Rows: TResultSet; Answer: PGresult);
var
  Row, Column: Integer;
begin
  if Rows.Columns = nil then
  begin
    SetLength(Rows.Columns, PQnfields(Answer));
    for Column := 0 to High(Rows.Columns) do
      Rows.Columns[Column] := PQfname(Answer, Column);
  end;
  for Row := 0 to PQntuples(Answer) - 1 do
    for Column := 0 to High(Rows.Columns) do
      AddValue(Rows, Answer, Row, Column);
end;

end.
