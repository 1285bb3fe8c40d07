{ Reading a session's bytes. They stay in the stream's packets, unless a reader needs more in one piece than a
  packet holds: then they move to the session's joined block, which also lets the peer send more. }
unit Rtl.Service.Input;

{$include anoa.inc}

interface

uses
  Kernel.Event.Connections;

type
  TLineSearch = (LineFound, LineIncomplete, LineTooLong);

function PeekInput(Session: PSession; out Count: SizeInt; AtLeast: SizeInt): PByte;
{ Count must not exceed what is available. }
procedure ConsumeInput(Session: PSession; Count: SizeInt);
function ReadInput(Session: PSession; Target: PByte; Limit: SizeInt): SizeInt;
function ReadInputLine(Session: PSession; out Line: string; Limit: SizeInt): TLineSearch;

implementation

const
  LineFeed = 10;
  CarriageReturn = 13;
  { How much more is joined at a time in search of a line's end. }
  SearchStep = 4096;

{ The block is kept at most two thirds full, so a byte is moved a bounded number of times on average. }
procedure MakeRoom(var Joined: TJoinedBytes; Size: SizeInt);
begin
  if Joined.Start + Size <= Joined.Capacity then
    Exit;
  Move(Joined.Block[Joined.Start], Joined.Block^, Joined.Count);
  Joined.Start := 0;
  if Size + Size div 2 > Joined.Capacity then
  begin
    ReallocMem(Joined.Block, 2 * Size);
    Joined.Capacity := 2 * Size;
  end;
end;

function PeekJoined(Session: PSession; out Count: SizeInt; AtLeast: SizeInt): PByte;
var
  Joined: ^TJoinedBytes;
begin
  Joined := @Session^.Joined;
  if AtLeast > Session^.Available then
    AtLeast := Session^.Available;
  if AtLeast > Joined^.Count then
  begin
    MakeRoom(Joined^, AtLeast);
    Session^.Stream^.Read(Joined^.Block + Joined^.Start + Joined^.Count, AtLeast - Joined^.Count);
    Joined^.Count := AtLeast;
  end;
  Count := Joined^.Count;
  Result := Joined^.Block + Joined^.Start;
end;

function PeekInput(Session: PSession; out Count: SizeInt; AtLeast: SizeInt): PByte;
begin
  Count := Session^.Stream^.Peek(Result);
  if (Session^.Joined.Count > 0) or ((Count < AtLeast) and (Count < Session^.Stream^.Available)) then
    Result := PeekJoined(Session, Count, AtLeast);
end;

{ Returns how many of Count bytes are left to drop from the stream. }
function ConsumeJoined(var Joined: TJoinedBytes; Count: SizeInt): SizeInt;
begin
  Result := Count - Joined.Count;
  if Result >= 0 then
  begin
    FreeMem(Joined.Block);
    Joined := Default(TJoinedBytes);
  end
  else
  begin
    Inc(Joined.Start, Count);
    Dec(Joined.Count, Count);
    Result := 0;
  end;
end;

procedure ConsumeInput(Session: PSession; Count: SizeInt);
var
  Rest: SizeInt;
begin
  Session^.Announced := 0;
  Session^.Searched := 0;
  Rest := Count;
  if Session^.Joined.Count > 0 then
    Rest := ConsumeJoined(Session^.Joined, Count);
  Session^.Stream^.Consume(Rest);
end;

function ReadInput(Session: PSession; Target: PByte; Limit: SizeInt): SizeInt;
var
  Piece: PByte;
  Count: SizeInt;
begin
  Result := 0;
  while (Result < Limit) and (Session^.Available > 0) do
  begin
    Piece := PeekInput(Session, Count, 1);
    if Count > Limit - Result then
      Count := Limit - Result;
    Move(Piece^, Target[Result], Count);
    ConsumeInput(Session, Count);
    Inc(Result, Count);
  end;
end;

{ The length of the text that ends at Stop, without a CR just before it. }
function LengthBefore(Bytes: PByte; Stop: SizeInt): SizeInt;
begin
  Result := Stop;
  if (Stop > 0) and (Bytes[Stop - 1] = CarriageReturn) then
    Dec(Result);
end;

function ReadInputLine(Session: PSession; out Line: string; Limit: SizeInt): TLineSearch;
var
  Bytes: PByte;
  Count, Stop: SizeInt;
begin
  Line := '';
  Bytes := PeekInput(Session, Count, Session^.Searched);
  repeat
    Stop := IndexByte(Bytes[Session^.Searched], Count - Session^.Searched, LineFeed);
    if Stop >= 0 then
      Break;
    Session^.Searched := Count;
    if LengthBefore(Bytes, Count) > Limit then
      Exit(LineTooLong);
    if Count = Session^.Available then
      Exit(LineIncomplete);
    Bytes := PeekJoined(Session, Count, Count + SearchStep);
  until False;
  Inc(Stop, Session^.Searched);
  if LengthBefore(Bytes, Stop) > Limit then
    Exit(LineTooLong);
  SetString(Line, PChar(Bytes), LengthBefore(Bytes, Stop));
  ConsumeInput(Session, Stop + 1);
  Result := LineFound;
end;

end.
