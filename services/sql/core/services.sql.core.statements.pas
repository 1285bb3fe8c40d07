{ A connection's prepared statements, by their text. Past its limits the least recently used are freed. }
unit Services.Sql.Core.Statements;

{$include anoa.inc}

interface

const
  MaxStatements = 128;
  MaxStatementBytes = 256 * 1024;

type
  TStatement = class
    Key: string;
  end;

  TStatementCache = class
  strict private
    { The most recently used comes first. }
    FItems: array[0..MaxStatements] of TStatement;
    FCount: Integer;
    FBytes: SizeInt;
    procedure MoveToFront(Index: Integer);
    procedure DropLast;
  public
    destructor Destroy; override;
    { Nil if there is none. }
    function Find(const Key: string): TStatement;
    { The cache owns it from now on, and keeps it at least until the next is added. }
    procedure Add(const Key: string; Statement: TStatement);
    { Frees the one that was last found or added. }
    procedure DropLatest;
  end;

implementation

destructor TStatementCache.Destroy;
begin
  while FCount > 0 do
    DropLast;
  inherited Destroy;
end;

procedure TStatementCache.MoveToFront(Index: Integer);
var
  Used: TStatement;
begin
  Used := FItems[Index];
  Move(FItems[0], FItems[1], Index * SizeOf(Used));
  FItems[0] := Used;
end;

procedure TStatementCache.DropLast;
begin
  Dec(FCount);
  Dec(FBytes, Length(FItems[FCount].Key));
  FItems[FCount].Free;
end;

function TStatementCache.Find(const Key: string): TStatement;
var
  Index: Integer;
begin
  for Index := 0 to FCount - 1 do
    if (Length(FItems[Index].Key) = Length(Key)) and (FItems[Index].Key = Key) then
    begin
      MoveToFront(Index);
      Exit(FItems[0]);
    end;
  Result := nil;
end;

procedure TStatementCache.Add(const Key: string; Statement: TStatement);
begin
  Statement.Key := Key;
  FItems[FCount] := Statement;
  MoveToFront(FCount);
  Inc(FCount);
  Inc(FBytes, Length(Key));
  while (FCount > MaxStatements) or ((FCount > 1) and (FBytes > MaxStatementBytes)) do
    DropLast;
end;

procedure TStatementCache.DropLatest;
var
  Latest: TStatement;
begin
  Latest := FItems[0];
  Move(FItems[1], FItems[0], (FCount - 1) * SizeOf(Latest));
  FItems[FCount - 1] := Latest;
  DropLast;
end;

end.
