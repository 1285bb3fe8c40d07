{ The guest's output. With the builder listening it travels in frames, which keep the two streams and the
  kernel's events apart; otherwise it is plain text on the serial port. The one device has the one lock. }
unit Kernel.Console;

{$include kernel.inc}

interface

type
  TConsoleStream = (StandardOutput, StandardError);
  { Runs under the console's lock, on any core, also in an interrupt: it must not wait or allocate. }
  TSendToHost = procedure(Data: PByte; Count: SizeInt);

procedure SetUpConsole;
{ Send gets at most 4,096 bytes a call. Drain returns when the host has them all. }
procedure InstallHostChannel(Send: TSendToHost; Drain: TProcedure);

{ Never yields. On several cores a line is held back until it is whole, or 64 KiB long. }
procedure WriteConsole(Stream: TConsoleStream; Data: PByte; Count: SizeInt);
{ One line on the error stream, starting with 'anoa: '. }
procedure Log(const Parts: array of const);
{ The same without the prefix. }
procedure WriteErrorLine(const Parts: array of const);
procedure NotifyHost(const Parts: array of const);
{ For the profiler. Count is at most 1,024. }
procedure SendSample(Data: PByte; Count: SizeInt);

{ Keeps other cores' lines out from between this core's. Calls nest. }
procedure LockConsole;
procedure UnlockConsole;
{ For the machine's end: sends all unfinished lines, and waits for the device. }
procedure FlushConsole;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Text, Kernel.Mem.Pages, Kernel.Smp.Ipi;

const
  HeldPages = 16;
  LargestPayload = 1024;

type
  TFrameKind = (OutputFrame = 1, ErrorFrame = 2, EventFrame = 3, SampleFrame = 4);

  THeldLine = record
    Length: SizeInt;
    Pages: array[0..HeldPages - 1] of PByte;
  end;
  THeldLines = array[TConsoleStream] of THeldLine;

const
  FrameKinds: array[TConsoleStream] of TFrameKind = (OutputFrame, ErrorFrame);

var
  SendToHost: TSendToHost;
  DrainHost: TProcedure;
  Held: specialize TCoreLocal<THeldLines>;
  LockOwner: Pointer;
  LockDepth: Integer;
  InterruptsWereEnabled: Boolean;
  Frame: packed record
    Kind: Byte;
    Length: Word;
    Payload: array[1..LargestPayload] of Byte;
  end;

{ A driver supplies it at link time, since it is needed before any unit is initialized. }
procedure WritePlainly(Data: PByte; Count: SizeInt); external name 'anoa_write_plainly';

procedure SetUpConsole;
begin
  Held.Reserve;
end;

procedure InstallHostChannel(Send: TSendToHost; Drain: TProcedure);
begin
  DrainHost := Drain;
  SendToHost := Send;
end;

procedure LockConsole;
var
  WereEnabled: Boolean;
begin
  WereEnabled := DisableInterrupts;
  if LockOwner <> ThisCore then
  begin
    while InterlockedCompareExchange(LockOwner, ThisCore, nil) <> nil do
      Relax;
    InterruptsWereEnabled := WereEnabled;
  end;
  Inc(LockDepth);
end;

procedure UnlockConsole;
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

procedure Emit(Kind: TFrameKind; Data: PByte; Count: SizeInt);
begin
  LockConsole;
  if Assigned(SendToHost) then
    while Count > 0 do
    begin
      Frame.Kind := Ord(Kind);
      Frame.Length := Min(Count, LargestPayload);
      Move(Data^, Frame.Payload, Frame.Length);
      SendToHost(@Frame, SizeOf(Frame) - LargestPayload + Frame.Length);
      Inc(Data, Frame.Length);
      Dec(Count, Frame.Length);
    end
  else if Kind in [OutputFrame, ErrorFrame] then
    WritePlainly(Data, Count);
  UnlockConsole;
end;

procedure Release(var Line: THeldLine; Kind: TFrameKind);
var
  Index: Integer;
begin
  for Index := 0 to PagesFor(Line.Length) - 1 do
  begin
    Emit(Kind, Line.Pages[Index], Min(Line.Length - Index * PageSize, PageSize));
    FreePage(Line.Pages[Index]);
  end;
  Line.Length := 0;
end;

{ Returns how many bytes found room. }
function Hold(var Line: THeldLine; Data: PByte; Count: SizeInt): SizeInt;
var
  Index, Offset, Piece: SizeInt;
begin
  Result := 0;
  while (Result < Count) and (Line.Length < HeldPages * PageSize) do
  begin
    Index := Line.Length div PageSize;
    Offset := Line.Length mod PageSize;
    if Offset = 0 then
      Line.Pages[Index] := AllocatePage;
    if Line.Pages[Index] = nil then
      Exit;
    Piece := Min(Count - Result, PageSize - Offset);
    Move(Data[Result], Line.Pages[Index][Offset], Piece);
    Inc(Line.Length, Piece);
    Inc(Result, Piece);
  end;
end;

procedure WriteConsole(Stream: TConsoleStream; Data: PByte; Count: SizeInt);
var
  Line: ^THeldLine;
  Whole: SizeInt;

  procedure Pass(Bytes: SizeInt);
  begin
    if Bytes = 0 then
      Exit;
    LockConsole;
    Release(Line^, FrameKinds[Stream]);
    Emit(FrameKinds[Stream], Data, Bytes);
    UnlockConsole;
    Inc(Data, Bytes);
    Dec(Count, Bytes);
  end;

begin
  Line := @Held.Here^[Stream];
  Whole := Count;
  if CoreTotal > 1 then
    while (Whole > 0) and (Data[Whole - 1] <> 10) do
      Dec(Whole);
  Pass(Whole);
  Whole := Hold(Line^, Data, Count);
  Inc(Data, Whole);
  Pass(Count - Whole);
end;

procedure EmitLine(const Prefix: string; const Parts: array of const);
var
  Line: TLine;
begin
  Line.Clear;
  Line.Add([Prefix]);
  Line.Add(Parts);
  Line.Finish;
  Emit(ErrorFrame, @Line.Characters, Line.Length);
end;

procedure Log(const Parts: array of const);
begin
  EmitLine('anoa: ', Parts);
end;

procedure WriteErrorLine(const Parts: array of const);
begin
  EmitLine('', Parts);
end;

procedure NotifyHost(const Parts: array of const);
var
  Line: TLine;
begin
  Line.Clear;
  Line.Add(Parts);
  Emit(EventFrame, @Line.Characters, Line.Length);
end;

procedure SendSample(Data: PByte; Count: SizeInt);
begin
  Emit(SampleFrame, Data, Count);
end;

procedure FlushConsole;
var
  Core: Integer;
  Stream: TConsoleStream;
begin
  for Core := 0 to CoreTotal - 1 do
    for Stream in TConsoleStream do
      Release(Held.OnCore(Core)^[Stream], FrameKinds[Stream]);
  if Assigned(DrainHost) then
    DrainHost;
end;

end.
