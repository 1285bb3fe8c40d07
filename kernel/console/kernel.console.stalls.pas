{ What becomes of text when its reader does not take it. A batch program waits, however long, and loses nothing. A
  service waits while the reader makes progress. After that it drops whole lines, until the reader has caught up.
  Nothing here yields, and all needs the device's lock. }
unit Kernel.Console.Stalls;

{$include kernel.inc}

interface

uses
  Kernel.Console.Device;

var
  { Set once the program listens on a port. }
  IsService: Boolean;
  { If set, offers the device the lines that are queued for standard output, and tells whether all have gone. }
  SendQueuedLines: function: Boolean;

procedure SendText(Kind: TTextKind; Data: PByte; Count: SizeInt);
{ False from a stall until the reader has caught up. }
function IsFlowing(Kind: TTextKind): Boolean;
{ The number of lines that were dropped since the last call. }
function TakeDroppedLines(Kind: TTextKind): Int64;
{ For the machine's end: waits until the host has all that was sent. A service gives up any reader but the builder. }
procedure DrainDevice;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Time, Kernel.Smp.Ipi;

const
  LineFeed = 10;
  ReaderTimeout = 500 * Millisecond;
  { The builder is only ever late on a busy host, or when it has been suspended. }
  BuilderTimeout = 5 * Second;

var
  Stalls: array[TTextKind] of record
    IsStalled, DropsRestOfLine: Boolean;
    DroppedLines: Int64;
  end;

function IsNext(Kind: TTextKind): Boolean;
begin
  Result := (Kind <> OutputFrame) or not Assigned(SendQueuedLines) or SendQueuedLines();
end;

function IsFlowing(Kind: TTextKind): Boolean;
begin
  if Stalls[Kind].IsStalled and IsNext(Kind) and ReaderHasCaughtUp(Kind) then
    Stalls[Kind].IsStalled := False;
  Result := not Stalls[Kind].IsStalled;
end;

function HasWaitedEnough(Kind: TTextKind; Since: TInstant): Boolean;
begin
  if WaitsForBuilder(Kind) then
    Result := MonotonicNow - Since > BuilderTimeout
  else
    Result := MonotonicNow - Since > ReaderTimeout;
end;

{ Returns how much was sent before a stall. }
function SendPatiently(Kind: TTextKind; Data: PByte; Count: SizeInt): SizeInt;
var
  Progress: Int64 = -1;
  ProgressAt: TInstant = 0;
  IsInTurn, IsLastTry: Boolean;
begin
  Result := 0;
  repeat
    IsLastTry := (Progress >= 0) and HasWaitedEnough(Kind, ProgressAt);
    IsInTurn := IsNext(Kind);
    if IsInTurn then
      Inc(Result, OfferText(Kind, Data + Result, Count - Result));
    if IsInTurn and (Result = Count) then
      Exit;
    Relax;
    if IsService and (Progress <> TextSent(Kind)) then
    begin
      Progress := TextSent(Kind);
      ProgressAt := MonotonicNow;
      IsLastTry := False;
    end;
  until IsLastTry;
  Stalls[Kind].IsStalled := True;
  if IsInTurn then
    CutLine(Kind);
end;

{ Drops the data up to the end of its first line, and returns how much that was. }
function DropLine(Kind: TTextKind; Data: PByte; Count: SizeInt): SizeInt;
begin
  if not Stalls[Kind].DropsRestOfLine then
    Inc(Stalls[Kind].DroppedLines);
  Result := IndexByte(Data^, Count, LineFeed) + 1;
  Stalls[Kind].DropsRestOfLine := Result = 0;
  if Result = 0 then
    Result := Count;
end;

procedure SendText(Kind: TTextKind; Data: PByte; Count: SizeInt);
var
  Done: SizeInt = 0;
begin
  repeat
    if not Stalls[Kind].DropsRestOfLine and IsFlowing(Kind) then
      Inc(Done, SendPatiently(Kind, Data + Done, Count - Done));
    if Done < Count then
      Inc(Done, DropLine(Kind, Data + Done, Count - Done));
  until Done = Count;
end;

function TakeDroppedLines(Kind: TTextKind): Int64;
begin
  Result := Stalls[Kind].DroppedLines;
  Stalls[Kind].DroppedLines := 0;
end;

procedure DrainDevice;
var
  Deadline: TInstant = Never;
begin
  if IsService and not IsFramed then
    if Stalls[OutputFrame].IsStalled or Stalls[ErrorFrame].IsStalled then
      Deadline := MonotonicNow + ReaderTimeout
    else
      Deadline := MonotonicNow + BuilderTimeout;
  while not DeviceIsDrained and (MonotonicNow < Deadline) do
    Relax;
end;

end.
