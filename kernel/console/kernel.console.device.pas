{ The way to the host. With the builder listening all travels in frames, which keep the two streams and the kernel's
  events apart; otherwise it is plain text on the serial port. The one device has the one lock.

  The builder always reads the channel, so that a stream whose reader stalls holds up nothing else. Instead it gives
  each stream a window, and sends a receipt for each part of it that the reader has taken. }
unit Kernel.Console.Device;

{$include kernel.inc}

interface

const
  LargestFrame = 1024;

type
  TFrameKind = (OutputFrame = 1, ErrorFrame = 2, EventFrame = 3, SampleFrame = 4);
  TTextKind = OutputFrame..ErrorFrame;

  { Its routines run under the lock, on any core, also in an interrupt: they must not yield or allocate. }
  THostChannel = record
    { Passes on the receipts that have come, and tells whether Send would return at once. }
    Poll: function: Boolean;
    { Takes at most LargestFrame bytes. }
    Send: procedure(Data: PByte; Count: SizeInt);
    { Returns when the host has all that was sent. }
    Drain: TProcedure;
  end;

{ A window of 0 sets no limit. }
procedure InstallHostChannel(const Channel: THostChannel; Window: SizeInt);
procedure TakeReceipt(Kind: TTextKind);

{ Calls nest. The routines below need the lock. }
procedure LockDevice;
procedure UnlockDevice;
function HoldsDevice: Boolean;

{ Sends as much as can go without waiting, and returns how much that was. }
function OfferText(Kind: TTextKind; Data: PByte; Count: SizeInt): SizeInt;
{ Waits for the channel. Without one, nothing is sent. }
procedure SendRecord(Kind: TFrameKind; Data: PByte; Count: SizeInt);
procedure DrainDevice;

function TextSent(Kind: TTextKind): Int64;
{ If the text so far ends in the middle of a line, the next will start a new one. }
procedure CutLine(Kind: TTextKind);
{ Whether the device takes text, and at least half of the window is open. }
function ReaderHasCaughtUp(Kind: TTextKind): Boolean;
{ Whether text that cannot be sent is held up by the builder itself, and not by its reader. }
function WaitsForBuilder(Kind: TTextKind): Boolean;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Smp.Ipi;

const
  LineFeed: Byte = 10;
  HeaderSize = 3;
  LargestPayload = LargestFrame - HeaderSize;
  ReceiptsPerWindow = 16;
  { A line that has begun may go this far beyond the window, so that a stall does not cut it. }
  Overdraft = 64 * KiB;

var
  Host: THostChannel;
  WindowSize: SizeInt;
  Texts: array[TTextKind] of record
    Sent, Taken: Int64;
    IsMidLine, IsCut: Boolean;
  end;
  LockOwner: Pointer;
  LockDepth: Integer;
  InterruptsWereEnabled: Boolean;
  Frame: packed record
    Kind: Byte;
    Length: Word;
    Payload: array[1..LargestPayload] of Byte;
  end;

{ A driver supplies these at link time, since they are needed before any unit is initialized. }
function PlainPortIsReady: Boolean; external name 'anoa_plain_port_is_ready';
procedure WritePlainly(Character: Byte); external name 'anoa_write_plainly';

procedure InstallHostChannel(const Channel: THostChannel; Window: SizeInt);
var
  Kind: TTextKind;
begin
  LockDevice;
  Host := Channel;
  WindowSize := Window;
  for Kind in TTextKind do
    Texts[Kind].Taken := Texts[Kind].Sent;
  UnlockDevice;
end;

procedure TakeReceipt(Kind: TTextKind);
begin
  Inc(Texts[Kind].Taken, WindowSize div ReceiptsPerWindow);
end;

procedure LockDevice;
var
  WereEnabled: Boolean;
begin
  WereEnabled := DisableInterrupts;
  if not HoldsDevice then
  begin
    while InterlockedCompareExchange(LockOwner, ThisCore, nil) <> nil do
      Relax;
    InterruptsWereEnabled := WereEnabled;
  end;
  Inc(LockDepth);
end;

procedure UnlockDevice;
var
  WereEnabled: Boolean;
begin
  Dec(LockDepth);
  if LockDepth > 0 then
    Exit;
  WereEnabled := InterruptsWereEnabled;
  LockOwner := nil;
  RestoreInterrupts(WereEnabled);
end;

function HoldsDevice: Boolean;
begin
  Result := LockOwner = ThisCore;
end;

function IsFramed: Boolean; inline;
begin
  Result := Assigned(Host.Send);
end;

function IsReady: Boolean;
begin
  if IsFramed then
    Result := Host.Poll()
  else
    Result := PlainPortIsReady;
end;

function OpenWindow(Kind: TTextKind): Int64;
begin
  if WindowSize = 0 then
    Exit(High(Int64));
  Result := WindowSize - (Texts[Kind].Sent - Texts[Kind].Taken);
end;

{ Returns how many bytes the frame took. }
function SendFrame(Kind: TFrameKind; Data: PByte; Count: SizeInt): SizeInt;
begin
  Result := Min(Count, LargestPayload);
  Frame.Kind := Ord(Kind);
  Frame.Length := Result;
  Move(Data^, Frame.Payload, Result);
  Host.Send(@Frame, HeaderSize + Result);
end;

{ One frame or one character, or nothing if there is no room. }
function OfferPiece(Kind: TTextKind; Data: PByte; Count: SizeInt): SizeInt;
var
  LineEnd: SizeInt;
begin
  if not IsReady or (OpenWindow(Kind) <= -Overdraft * Ord(Texts[Kind].IsMidLine)) then
    Exit(0);
  if OpenWindow(Kind) <= 0 then
  begin
    LineEnd := IndexByte(Data^, Count, LineFeed);
    if LineEnd >= 0 then
      Count := LineEnd + 1;
  end;
  Result := 1;
  if IsFramed then
    Result := SendFrame(Kind, Data, Count)
  else
    WritePlainly(Data^);
  Inc(Texts[Kind].Sent, Result);
  Texts[Kind].IsMidLine := Data[Result - 1] <> LineFeed;
end;

function OfferText(Kind: TTextKind; Data: PByte; Count: SizeInt): SizeInt;
var
  Piece: SizeInt = 1;
begin
  Result := 0;
  if Texts[Kind].IsCut then
    Texts[Kind].IsCut := OfferPiece(Kind, @LineFeed, 1) = 0;
  while (Result < Count) and (Piece > 0) and not Texts[Kind].IsCut do
  begin
    Piece := OfferPiece(Kind, Data + Result, Count - Result);
    Inc(Result, Piece);
  end;
end;

procedure SendRecord(Kind: TFrameKind; Data: PByte; Count: SizeInt);
begin
  if IsFramed then
    SendFrame(Kind, Data, Count);
end;

procedure DrainDevice;
begin
  if IsFramed then
    Host.Drain();
end;

function TextSent(Kind: TTextKind): Int64;
begin
  Result := Texts[Kind].Sent;
end;

procedure CutLine(Kind: TTextKind);
begin
  Texts[Kind].IsCut := Texts[Kind].IsMidLine;
end;

function ReaderHasCaughtUp(Kind: TTextKind): Boolean;
begin
  Result := IsReady and (OpenWindow(Kind) >= WindowSize div 2);
end;

function WaitsForBuilder(Kind: TTextKind): Boolean;
begin
  Result := IsFramed and (OpenWindow(Kind) > 0);
end;

end.
