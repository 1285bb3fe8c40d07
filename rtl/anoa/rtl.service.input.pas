{ Reading a connection's bytes. They stay in the stream's packets, unless a reader needs more in one piece than a
  packet holds: then they move to the connection's joined block, which also lets the peer send more.
  A routine that raises an exception has consumed nothing. }
unit Rtl.Service.Input;

{$include anoa.inc}

interface

uses
  Rtl.Service.Connections;

type
  TLineSearch = (LineFound, LineIncomplete, LineTooLong);

function PeekInput(Connection: PConnectionState; out Count: SizeInt; AtLeast: SizeInt): PByte;
{ Count must not exceed what is available. }
procedure ConsumeInput(Connection: PConnectionState; Count: SizeInt);
function ReadInput(Connection: PConnectionState; Target: PByte; Limit: SizeInt): SizeInt;
function ReadInputLine(Connection: PConnectionState; out Line: string; Limit: SizeInt): TLineSearch;

{ Drops the joined bytes. }
procedure FreeJoined(Connection: PConnectionState);
{ The same, when their heap is gone. }
procedure ForgetJoined(Connection: PConnectionState);
{ Move the joined bytes from this process's heap to InTransit, and from there to another's. Packing resets the
  connection if memory is short. }
procedure PackJoined(Connection: PConnectionState);
procedure UnpackJoined(Connection: PConnectionState);

implementation

uses
  SysUtils, Kernel.Base.Sizes, Kernel.Mem.Vm.Access, Rtl.Service.Errors;

const
  LineFeed = 10;
  CarriageReturn = 13;
  { How much more is joined at a time in search of a line's end. }
  SearchStep = 4096;

function FirstJoined(Connection: PConnectionState): PByte; inline;
begin
  Result := Connection^.Joined.Block + Connection^.Joined.Start;
end;

{ The block is kept at most two thirds full, so a byte is moved a bounded number of times on average. }
procedure MakeRoom(var Joined: TJoinedBytes; Count, NewCount: SizeInt);
begin
  if Joined.Start + NewCount <= Joined.Capacity then
    Exit;
  Move(Joined.Block[Joined.Start], Joined.Block^, Count);
  Joined.Start := 0;
  if NewCount + NewCount div 2 > Joined.Capacity then
  begin
    ReallocMem(Joined.Block, 2 * NewCount);
    Joined.Capacity := 2 * NewCount;
  end;
end;

function PeekJoined(Connection: PConnectionState; out Count: SizeInt; AtLeast: SizeInt): PByte;
var
  Held: SizeInt;
begin
  Connection^.CheckHeap;
  Held := Connection^.Buffered;
  AtLeast := Min(AtLeast, Connection^.Available);
  if AtLeast > Held then
  begin
    MakeRoom(Connection^.Joined, Held, AtLeast);
    if Connection^.Stream^.Read(FirstJoined(Connection) + Held, AtLeast - Held) < 0 then
      OutOfMemoryError;
    Connection^.Buffered := AtLeast;
  end;
  Count := Connection^.Buffered;
  Result := FirstJoined(Connection);
end;

function PeekInput(Connection: PConnectionState; out Count: SizeInt; AtLeast: SizeInt): PByte;
begin
  Count := Connection^.Stream^.Peek(Result);
  if (Connection^.Buffered > 0) or ((Count < AtLeast) and (Count < Connection^.Stream^.Available)) then
    Result := PeekJoined(Connection, Count, AtLeast);
end;

procedure ForgetJoined(Connection: PConnectionState);
begin
  Connection^.InTransit.Clear;
  Connection^.Joined := Default(TJoinedBytes);
  Connection^.Buffered := 0;
  Connection^.Searched := 0;
end;

procedure FreeJoined(Connection: PConnectionState);
begin
  FreeMem(Connection^.Joined.Block);
  ForgetJoined(Connection);
end;

{ Returns how many of Count bytes are left to drop from the stream. }
function ConsumeJoined(Connection: PConnectionState; Count: SizeInt): SizeInt;
begin
  Connection^.CheckHeap;
  Result := Count - Connection^.Buffered;
  if Result >= 0 then
    FreeJoined(Connection)
  else
  begin
    Inc(Connection^.Joined.Start, Count);
    Dec(Connection^.Buffered, Count);
    Result := 0;
  end;
end;

procedure ConsumeInput(Connection: PConnectionState; Count: SizeInt);
begin
  if Connection^.Buffered > 0 then
    Count := ConsumeJoined(Connection, Count);
  Connection^.Announced := 0;
  Connection^.Peeked := False;
  Connection^.Searched := 0;
  Connection^.Stream^.Consume(Count);
end;

function ReadInput(Connection: PConnectionState; Target: PByte; Limit: SizeInt): SizeInt;
var
  FromJoined: SizeInt;
begin
  Result := Min(Limit, Connection^.Available);
  if Result = 0 then
    Exit;
  FromJoined := Min(Result, Connection^.Buffered);
  if FromJoined > 0 then
  begin
    Connection^.CheckHeap;
    if not CopyOut(Target, FirstJoined(Connection)^, FromJoined) then
      RaiseBadBuffer(Target, Result);
  end;
  if Connection^.Stream^.Read(Target + FromJoined, Result - FromJoined) < 0 then
    RaiseBadBuffer(Target, Result);
  ConsumeInput(Connection, FromJoined);
end;

{ The length of the text that ends at Stop, without a CR just before it. }
function LengthBefore(Bytes: PByte; Stop: SizeInt): SizeInt;
begin
  Result := Stop;
  if (Stop > 0) and (Bytes[Stop - 1] = CarriageReturn) then
    Dec(Result);
end;

function ReadInputLine(Connection: PConnectionState; out Line: string; Limit: SizeInt): TLineSearch;
var
  Bytes: PByte;
  Count, Stop: SizeInt;
begin
  Line := '';
  Bytes := PeekInput(Connection, Count, Connection^.Searched);
  repeat
    Stop := IndexByte(Bytes[Connection^.Searched], Count - Connection^.Searched, LineFeed);
    if Stop >= 0 then
      Break;
    Connection^.Searched := Count;
    if LengthBefore(Bytes, Count) > Limit then
      Exit(LineTooLong);
    if Count = Connection^.Available then
      Exit(LineIncomplete);
    Bytes := PeekJoined(Connection, Count, Count + SearchStep);
  until False;
  Inc(Stop, Connection^.Searched);
  if LengthBefore(Bytes, Stop) > Limit then
    Exit(LineTooLong);
  SetString(Line, PChar(Bytes), LengthBefore(Bytes, Stop));
  ConsumeInput(Connection, Stop + 1);
  Result := LineFound;
end;

procedure PackJoined(Connection: PConnectionState);
begin
  if Connection^.InTransit.Append(FirstJoined(Connection), Connection^.Buffered) = Connection^.Buffered then
  begin
    FreeMem(Connection^.Joined.Block);
    Connection^.Joined := Default(TJoinedBytes);
  end
  else
  begin
    FreeJoined(Connection);
    Connection^.Reset;
  end;
end;

procedure UnpackJoined(Connection: PConnectionState);
begin
  try
    MakeRoom(Connection^.Joined, 0, Connection^.Buffered);
    if not Connection^.InTransit.First^.CopyOut(FirstJoined(Connection), Connection^.Buffered) then
      Error(reOutOfMemory);
  except
    ForgetJoined(Connection);
    raise;
  end;
  Connection^.InTransit.Clear;
end;

end.
