{ The way to the host. With the builder listening all travels in frames, which keep the two streams and the kernel's
  events apart; otherwise it is plain text, on the serial port or a virtio console. The one device has the one lock.

  The builder always reads the channel, so that a stream whose reader stalls holds up nothing else. Instead it gives
  each stream a window, and sends a receipt for each part of it that the reader has taken. }
unit Kernel.Console.Device;

{$include kernel.inc}

interface

const
  LargestFrame = 1024;

type
  TFrameKind = (OutputFrame = 1, ErrorFrame = 2, EventFrame = 3, SampleFrame = 4, LockFrame = 5);
  TTextKind = OutputFrame..ErrorFrame;

  { Its routines run under the lock, on any core, also in an interrupt: they must not yield or allocate. }
  TConsolePort = record
    { Passes on the receipts that have come, and tells whether Send may be called. }
    Poll: function: Boolean;
    { Is given at most LargestFrame bytes, and returns how many it took. A channel to the builder takes all. }
    Send: function(Data: PByte; Count: SizeInt): SizeInt;
    { Whether the host has all that was sent. }
    IsDrained: function: Boolean;
  end;

var
  { The start of what has gone to the serial port, for a console that takes over from it. }
  EarlyText: array[0..LargestFrame - 1] of Byte;
  EarlyLength: SizeInt;

{ A port's record must not move. A window of 0 sets no limit. }
procedure UseHostChannel(constref Channel: TConsolePort; Window: SizeInt);
procedure UsePlainPort(constref Plain: TConsolePort);
{ As at the start. A port's own routines may call it. }
procedure UseSerialPort;
{ A receipt, which is its stream's kind, or the answer to a LockFrame, which is 128 plus an errno. }
procedure TakeByteOfHost(Value: Byte);
{ False if none has come. }
function TakeAnswer(out Errno: Integer): Boolean;

{ SendRecord with the lock. }
procedure EmitRecord(Kind: TFrameKind; Data: PByte; Count: SizeInt);

{ Calls nest. The routines below need the lock. }
procedure LockDevice;
procedure UnlockDevice;
function HoldsDevice: Boolean;

{ Sends as much as can go without waiting, and returns how much that was. }
function OfferText(Kind: TTextKind; Data: PByte; Count: SizeInt): SizeInt;
{ Waits for the channel. Without one, nothing is sent. }
procedure SendRecord(Kind: TFrameKind; Data: PByte; Count: SizeInt);
function DeviceIsDrained: Boolean;
function IsFramed: Boolean;

function TextSent(Kind: TTextKind): Int64;
{ Whether the last text, of either kind, has left its line open. }
function EndsMidLine: Boolean;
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

{ A driver supplies these at link time, since they are needed before any unit is initialized. }
function SerialPortIsReady: Boolean; external name 'anoa_serial_is_ready';
function SendSerially(Data: PByte; Count: SizeInt): SizeInt; external name 'anoa_serial_send';
function SerialPortIsDrained: Boolean; external name 'anoa_serial_is_drained';

const
  SerialPort: TConsolePort = (Poll: @SerialPortIsReady; Send: @SendSerially; IsDrained: @SerialPortIsDrained);

var
  Port: ^TConsolePort = @SerialPort;
  Framed: Boolean;
  LastKind: TTextKind = OutputFrame;
  WindowSize: SizeInt;
  Answer: Byte;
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

procedure UsePlainPort(constref Plain: TConsolePort);
begin
  LockDevice;
  Port := @Plain;
  Framed := False;
  WindowSize := 0;
  UnlockDevice;
end;

procedure UseSerialPort;
begin
  UsePlainPort(SerialPort);
end;

procedure UseHostChannel(constref Channel: TConsolePort; Window: SizeInt);
var
  Kind: TTextKind;
begin
  LockDevice;
  Port := @Channel;
  Framed := True;
  WindowSize := Window;
  for Kind in TTextKind do
    Texts[Kind].Taken := Texts[Kind].Sent;
  UnlockDevice;
end;

procedure TakeByteOfHost(Value: Byte);
begin
  if Value in [Ord(Low(TTextKind))..Ord(High(TTextKind))] then
    Inc(Texts[TTextKind(Value)].Taken, WindowSize div ReceiptsPerWindow)
  else
    Answer := Value;
end;

function TakeAnswer(out Errno: Integer): Boolean;
begin
  LockDevice;
  Port^.Poll();
  Errno := Answer - 128;
  Answer := 0;
  UnlockDevice;
  Result := Errno >= 0;
end;

procedure EmitRecord(Kind: TFrameKind; Data: PByte; Count: SizeInt);
begin
  LockDevice;
  SendRecord(Kind, Data, Count);
  UnlockDevice;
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

function IsFramed: Boolean;
begin
  Result := Framed;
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
  Port^.Send(@Frame, HeaderSize + Result);
end;

procedure KeepEarlyText(Data: PByte; Count: SizeInt);
begin
  Count := Min(Count, SizeOf(EarlyText) - EarlyLength);
  Move(Data^, PByte(@EarlyText)[EarlyLength], Count);
  Inc(EarlyLength, Count);
end;

{ As much as the port takes at once, or nothing if there is no room. }
function OfferPiece(Kind: TTextKind; Data: PByte; Count: SizeInt): SizeInt;
var
  LineEnd: SizeInt;
begin
  if not Port^.Poll() or (OpenWindow(Kind) <= -Overdraft * Ord(Texts[Kind].IsMidLine)) then
    Exit(0);
  if OpenWindow(Kind) <= 0 then
  begin
    LineEnd := IndexByte(Data^, Count, LineFeed);
    if LineEnd >= 0 then
      Count := LineEnd + 1;
  end;
  if Framed then
    Result := SendFrame(Kind, Data, Count)
  else
    Result := Port^.Send(Data, Min(Count, LargestFrame));
  if Port = @SerialPort then
    KeepEarlyText(Data, Result);
  LastKind := Kind;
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
  while Framed and not Port^.Poll() do
    Pause;
  if Framed then
    SendFrame(Kind, Data, Count);
end;

function DeviceIsDrained: Boolean;
begin
  Result := Port^.IsDrained();
end;

function EndsMidLine: Boolean;
begin
  Result := Texts[LastKind].IsMidLine;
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
  Result := Port^.Poll() and (OpenWindow(Kind) >= WindowSize div 2);
end;

function WaitsForBuilder(Kind: TTextKind): Boolean;
begin
  Result := Framed and (OpenWindow(Kind) > 0);
end;

end.
