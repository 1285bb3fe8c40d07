{ The guest's output, the kernel's own messages, and its events for the host. }
unit Kernel.Console;

{$include kernel.inc}

interface

type
  TConsoleStream = (StandardOutput, StandardError);

var
  { If set, it is called at the machine's end, once standard output has taken all that it will. }
  AfterLastOutput: TProcedure;

procedure SetUpConsole;

{ Never yields; see Kernel.Console.Stalls. On several cores a line is held back until it is whole, or 64 KiB long. }
procedure WriteConsole(Stream: TConsoleStream; Data: PByte; Count: SizeInt);
{ Offers the device the lines of Kernel.Sched.LogQueue, and does not wait. }
procedure SendLogQueue;
{ One line on the error stream, starting with 'anoa: '. Where both streams share a port, it ends any open line first. }
procedure Log(const Parts: array of const);
{ The same without the prefix. }
procedure WriteErrorLine(const Parts: array of const);
procedure NotifyHost(const Parts: array of const);
{ For the profiler. Count is at most 1,000. }
procedure SendSample(Data: PByte; Count: SizeInt);

{ For the machine's end, with the device's lock: sends all unfinished and queued lines. }
procedure FlushConsole;

implementation

uses
  Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Text, Kernel.Console.Device, Kernel.Console.Stalls,
  Kernel.Mem.Pages;

const
  HeldPages = 16;

type
  THeldLine = record
    Length: SizeInt;
    Pages: array[0..HeldPages - 1] of PByte;
  end;
  THeldLines = array[TConsoleStream] of THeldLine;

const
  FrameKinds: array[TConsoleStream] of TTextKind = (OutputFrame, ErrorFrame);

var
  Held: specialize TCoreLocal<THeldLines>;

procedure SetUpConsole;
begin
  Held.Reserve;
end;

procedure ReportDrops(Stream: TConsoleStream);
const
  Names: array[TConsoleStream] of PChar = ('output', 'error');
var
  Count: Int64;
begin
  Count := TakeDroppedLines(FrameKinds[Stream]);
  if Count > 0 then
    Log([Count, ' lines were dropped, since standard ', Names[Stream], ' did not take them']);
end;

procedure Emit(Stream: TConsoleStream; Data: PByte; Count: SizeInt);
begin
  LockDevice;
  if IsFlowing(FrameKinds[Stream]) and IsFlowing(ErrorFrame) then
    ReportDrops(Stream);
  SendText(FrameKinds[Stream], Data, Count);
  UnlockDevice;
end;

procedure Release(var Line: THeldLine; Stream: TConsoleStream);
var
  Index: Integer;
begin
  for Index := 0 to PagesFor(Line.Length) - 1 do
  begin
    Emit(Stream, Line.Pages[Index], Min(Line.Length - Index * PageSize, PageSize));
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

procedure SendLogQueue;
begin
  LockDevice;
  if Assigned(SendQueuedLines) then
    SendQueuedLines();
  UnlockDevice;
end;

procedure WriteConsole(Stream: TConsoleStream; Data: PByte; Count: SizeInt);
var
  Line: ^THeldLine;
  Whole: SizeInt;

  procedure Pass(Bytes: SizeInt);
  begin
    if Bytes = 0 then
      Exit;
    LockDevice;
    Release(Line^, Stream);
    Emit(Stream, Data, Bytes);
    UnlockDevice;
    Inc(Data, Bytes);
    Dec(Count, Bytes);
  end;

begin
  { The two streams may end in one file. }
  if Stream = StandardError then
    SendLogQueue;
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
const
  LineFeed: Byte = 10;
var
  Line: TLine;
begin
  Line.Clear;
  Line.Add([Prefix]);
  Line.Add(Parts);
  Line.Finish;
  LockDevice;
  if not IsFramed and EndsMidLine and IsFlowing(ErrorFrame) then
    SendText(ErrorFrame, @LineFeed, 1);
  Emit(StandardError, @Line.Characters, Line.Length);
  UnlockDevice;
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
  EmitRecord(EventFrame, @Line.Characters, Line.Length);
end;

procedure SendSample(Data: PByte; Count: SizeInt);
begin
  EmitRecord(SampleFrame, Data, Count);
end;

procedure FlushConsole;
var
  Core: Integer;
  Stream: TConsoleStream;
begin
  for Core := 0 to CoreTotal - 1 do
    for Stream in TConsoleStream do
      Release(Held.OnCore(Core)^[Stream], Stream);
  { No text, but it waits its turn behind the queued lines. }
  Emit(StandardOutput, nil, 0);
  if Assigned(AfterLastOutput) then
    AfterLastOutput;
  for Stream in TConsoleStream do
    ReportDrops(Stream);
end;

end.
