{ The rows that a statement gave, in Pascal's memory, so that they outlive the connection's turn. Every value is kept as
  text, which is exact for any number, with a kind that says what it stands for. }
unit Services.Sql.Core.Results;

{$include anoa.inc}

interface

uses
  SysUtils, Services.Text;

type
  TValueKind = (NullKind, TextKind, BytesKind, BooleanKind, DecimalKind, FloatKind, TimeKind, JsonKind);

  TResultSet = class(TInterfacedObject)
  strict private type
    TCell = record
      Start, Count: Cardinal;
      Kind: TValueKind;
    end;
    PCell = ^TCell;
  strict private
    FText, FCells: TTextBuffer;
    FMaxBytes: SizeInt;
    function Cell(Row, Column: SizeInt): PCell;
  public
    Columns: TStringArray;
    constructor Create(MaxBytes: Integer);
    destructor Destroy; override;
    { Row by row. Raises ESqlError past the limit. }
    procedure Add(Kind: TValueKind; Data: PChar; Count: SizeInt); overload;
    procedure Add(Kind: TValueKind; const Text: string); overload;
    function RowCount: SizeInt;
    { An exact match is preferred to one in another letter case. Raises ESqlError unless there is just one. }
    function IndexOf(const Name: string): SizeInt;
    function KindAt(Row, Column: SizeInt): TValueKind;
    function TextAt(Row, Column: SizeInt): string;
  end;

const
  BooleanTexts: array[Boolean] of string = ('false', 'true');

function TooLargeError(MaxBytes: Integer): Exception;

implementation

uses
  Services.Sql.Core.Errors;

function TooLargeError(MaxBytes: Integer): Exception;
begin
  Result := SqlError(LimitExceeded,
    'the result is larger than %d bytes; ask for less at a time, or give OpenDatabase a higher MaxResultBytes',
    [MaxBytes]);
end;

constructor TResultSet.Create(MaxBytes: Integer);
begin
  FMaxBytes := MaxBytes;
end;

destructor TResultSet.Destroy;
begin
  FText.Release;
  FCells.Release;
  inherited Destroy;
end;

procedure TResultSet.Add(Kind: TValueKind; Data: PChar; Count: SizeInt);
var
  Added: TCell;
begin
  if FText.Count + Count + FCells.Count + SizeOf(Added) > FMaxBytes then
    raise TooLargeError(FMaxBytes);
  Added.Start := FText.Count;
  Added.Count := Count;
  Added.Kind := Kind;
  FText.Add(Data, Count);
  FCells.Add(@Added, SizeOf(Added));
end;

procedure TResultSet.Add(Kind: TValueKind; const Text: string);
begin
  Add(Kind, PChar(Text), Length(Text));
end;

function TResultSet.RowCount: SizeInt;
begin
  if Columns = nil then
    Exit(0);
  Result := FCells.Count div SizeOf(TCell) div Length(Columns);
end;

function TResultSet.IndexOf(const Name: string): SizeInt;
var
  Exact: Boolean;
  Index: SizeInt;
begin
  Result := -1;
  for Exact := True downto False do
  begin
    for Index := 0 to High(Columns) do
      if SpanOf(Columns[Index]).Equals(Name) or (not Exact and SameText(Columns[Index], Name)) then
        if Result < 0 then
          Result := Index
        else
          raise SqlError(AmbiguousColumn, 'the result has several columns "%s"; rename them with AS', [Name]);
    if Result >= 0 then
      Exit;
  end;
  raise SqlError(UndefinedColumn, 'the result has no column "%s", only: %s', [Name, string.Join(', ', Columns)]);
end;

function TResultSet.Cell(Row, Column: SizeInt): PCell;
begin
  Result := PCell(FCells.Data) + Row * Length(Columns) + Column;
end;

function TResultSet.KindAt(Row, Column: SizeInt): TValueKind;
begin
  Result := Cell(Row, Column)^.Kind;
end;

function TResultSet.TextAt(Row, Column: SizeInt): string;
begin
  SetString(Result, FText.Data + Cell(Row, Column)^.Start, Cell(Row, Column)^.Count);
end;

end.
