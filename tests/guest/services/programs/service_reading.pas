{ Any mix of ReadLine, Read, Peek and Consume gives each byte once, in order. }
program ServiceReading;

uses
  SysUtils, Anoa.Cores, Anoa.Service, GuestChecks, ServiceChecks;

type
  { Reads in a different way each time, and compares with what was sent. }
  TReader = class(TMicroservice)
    Expected: string;
    Position: SizeInt;
    procedure OnReceive(Connection: TConnection); override;
  end;

procedure TReader.OnReceive(Connection: TConnection);
var
  Got: string;
  Wanted, Count, Before: SizeInt;
  Bytes: PChar;
begin
  Wanted := 1 + Random(1 shl Random(17));
  Before := Connection.Available;
  Got := '';
  case Random(3) of
    0:
      if Connection.ReadLine(Got, MaxInt) then
        Got := Got + #10;
    1:
    begin
      SetLength(Got, Wanted);
      SetLength(Got, Connection.Read(Got[1], Wanted));
    end;
    2:
    begin
      Bytes := Connection.Peek(Count, Wanted);
      Check((Count >= Wanted) or (Count = Before), 'Peek joins as much as was asked for');
      SetString(Got, Bytes, 1 + Random(Count));
      Connection.Consume(Length(Got));
    end;
  end;
  Check(Got = Copy(Expected, Position + 1, Length(Got)), 'each way of reading gives the next bytes');
  CheckEqual(Connection.Available, Before - Length(Got), 'and leaves the rest');
  Inc(Position, Length(Got));
end;

var
  Reader: TReader;
  Connection: TConnection;
  Index, Piece: SizeInt;

function AllRead: Boolean;
begin
  Result := Reader.Position = Length(Reader.Expected);
end;

begin
  RandSeed := 1;
  Reader := TReader(StartService(TReader, 10, [0]).Local);
  for Index := 1 to 300 do
    Reader.Expected := Reader.Expected + StringOfChar(Chr(Ord('a') + Index mod 26), Random(1 shl Random(18))) + #10;
  Connection := StartService(TMicroservice, 0, [0]).Local.Connect('localhost', 10);
  Index := 1;
  while Index <= Length(Reader.Expected) do
  begin
    Piece := 1 + Random(1 shl Random(17));
    Connection.Write(Copy(Reader.Expected, Index, Piece));
    Inc(Index, Piece);
    Yield;
  end;
  Connection.Close;
  WaitUntil(@AllRead, 'every byte is read');
  WriteLn('finished');
end.
