{ The files that store nothing: /dev, the little of /proc that Free Pascal reads, and the synthetic files. }
unit Kernel.Fs.Devices;

{$include kernel.inc}

interface

procedure PlaceDevices;

implementation

uses
  Kernel.Console, Kernel.Random, Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles, Kernel.Fs.Nodes, Kernel.Fs.Root,
  Kernel.Fs.Synthetic, Kernel.Fs.Memory.Space, Kernel.Fs.Memory.Files;

{$warn 5024 off: devices have no position}

type
  TDevice = (NullDevice, ZeroDevice, RandomDevice, UnlimitedRandomDevice, InputDevice, OutputDevice, ErrorDevice,
    TerminalDevice);

  TDeviceNode = object(TMemoryNode)
    Device: TDevice;
    function ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome; virtual;
    function WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome; virtual;
  end;

  TSyntheticNode = object(TMemoryNode)
    Generator: TGenerator;
    function Generate(Offset: Int64; Buffer: PByte; Count: SizeInt): Int64;
    function Open(Modes: TFileModes; out Opened: PNode): TOutcome; virtual;
    function GetStatus(out Status: TFileStatus): TOutcome; virtual;
    function ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome; virtual;
  end;

function TDeviceNode.ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  Result := Count;
  case Device of
    ZeroDevice: FillChar(Buffer^, Count, 0);
    RandomDevice, UnlimitedRandomDevice: FillRandom(Buffer^, Count);
  else
    Result := 0;
  end;
end;

function TDeviceNode.WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  case Device of
    OutputDevice, TerminalDevice: WriteConsole(StandardOutput, Buffer, Count);
    ErrorDevice: WriteConsole(StandardError, Buffer, Count);
  end;
  Result := Count;
end;

{ Gives the size of the whole text. }
function TSyntheticNode.Generate(Offset: Int64; Buffer: PByte; Count: SizeInt): Int64;
var
  Text: TGeneratedText;
begin
  Text.Window := Buffer;
  Text.WindowStart := Offset;
  Text.WindowSize := Count;
  Text.Size := 0;
  Generator(Text);
  Result := Text.Size;
end;

function TSyntheticNode.Open(Modes: TFileModes; out Opened: PNode): TOutcome;
begin
  if ForWriting in Modes then
    Exit(ReadOnlyFileSystem);
  Result := inherited Open(Modes, Opened);
end;

function TSyntheticNode.GetStatus(out Status: TFileStatus): TOutcome;
begin
  Result := inherited GetStatus(Status);
  Status.Size := Generate(0, nil, 0);
end;

function TSyntheticNode.ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TOutcome;
begin
  Result := Smaller(Count, Generate(Offset, Buffer, Count) - Offset);
  if Result < 0 then
    Result := 0;
end;

procedure PlaceSynthetic(const Synthetic: TSyntheticFile);
var
  Node: ^TSyntheticNode;
begin
  Node := TakeObject(SizeOf(TSyntheticNode));
  if Node <> nil then
  begin
    Node^.Init(RegularFile, &444);
    Node^.Stateless := True;
    Node^.Generator := Synthetic.Generator;
  end;
  Place(Synthetic.Path, Node);
end;

{ A version 4 UUID (RFC 9562, 5.4), which is where CreateGUID gets its own. }
procedure GenerateUuid(var Text: TGeneratedText);
const
  Digits: array[0..15] of Char = '0123456789abcdef';
var
  Uuid: string[37];
  Noise: array[1..High(Uuid)] of Byte;
  Index: Integer;
begin
  Uuid := 'xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx'#10;
  FillRandom(Noise, SizeOf(Noise));
  for Index := 1 to Length(Uuid) do
    case Uuid[Index] of
      'x': Uuid[Index] := Digits[Noise[Index] mod 16];
      'y': Uuid[Index] := Digits[8 + Noise[Index] mod 4];
    end;
  Text.Add(Uuid);
end;

procedure PlaceDevices;
const
  Paths: array[TDevice] of PChar =
    ('/dev/null', '/dev/zero', '/dev/random', '/dev/urandom', '/dev/stdin', '/dev/stdout', '/dev/stderr', '/dev/tty');
var
  Device: TDevice;
  Node: ^TDeviceNode;
begin
  for Device in TDevice do
  begin
    Node := TakeObject(SizeOf(TDeviceNode));
    if Node <> nil then
    begin
      Node^.Init(DeviceFile, &666);
      Node^.Stateless := True;
      Node^.Device := Device;
    end;
    Place(Paths[Device], Node);
  end;
  RegisterSyntheticFile('/proc/sys/kernel/random/uuid', @GenerateUuid);
  ObserveSyntheticFiles(@PlaceSynthetic);
end;

end.
