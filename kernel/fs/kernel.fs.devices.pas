{ The files that store nothing: /dev, the little of /proc that Free Pascal reads, and the synthetic files. }
unit Kernel.Fs.Devices;

{$include kernel.inc}

interface

procedure PlaceDevices;

implementation

uses
  Kernel.Base.Errno, Kernel.Base.Sizes, Kernel.Console, Kernel.Fs.Root, Kernel.Fs.Synthetic, Kernel.Fs.Tmpfs.Files,
  Kernel.Fs.Tmpfs.Space, Kernel.Fs.Vfs.Vnodes, Kernel.Process.Files, Kernel.Random;

{$warn 5024 off: devices have no position}

type
  TDevice = (NullDevice, ZeroDevice, RandomDevice, UnlimitedRandomDevice, InputDevice, OutputDevice, ErrorDevice,
    TerminalDevice);

  TDeviceVnode = object(TTmpfsVnode)
    Device: TDevice;
    function ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TResult; virtual;
    function WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TResult; virtual;
  end;

  TSyntheticVnode = object(TTmpfsVnode)
    Generator: TGenerator;
    function Generate(Offset: Int64; Buffer: PByte; Count: SizeInt): Int64;
    function Open(Modes: TFileModes; out Opened: PVnode): TResult; virtual;
    function GetStatus(out Status: TFileStatus): TResult; virtual;
    function ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TResult; virtual;
  end;

function TDeviceVnode.ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TResult;
begin
  Result := Count;
  case Device of
    ZeroDevice: FillChar(Buffer^, Count, 0);
    RandomDevice, UnlimitedRandomDevice: FillRandom(Buffer^, Count);
  else
    Result := 0;
  end;
end;

function TDeviceVnode.WriteAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TResult;
begin
  case Device of
    OutputDevice, TerminalDevice: WriteConsole(StandardOutput, Buffer, Count);
    ErrorDevice: WriteConsole(StandardError, Buffer, Count);
  end;
  Result := Count;
end;

{ Gives the size of the whole text. }
function TSyntheticVnode.Generate(Offset: Int64; Buffer: PByte; Count: SizeInt): Int64;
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

function TSyntheticVnode.Open(Modes: TFileModes; out Opened: PVnode): TResult;
begin
  if ForWriting in Modes then
    Exit(-EROFS);
  Result := inherited Open(Modes, Opened);
end;

function TSyntheticVnode.GetStatus(out Status: TFileStatus): TResult;
begin
  Result := inherited GetStatus(Status);
  Status.Size := Generate(0, nil, 0);
end;

function TSyntheticVnode.ReadAt(Offset: Int64; Buffer: PByte; Count: SizeInt): TResult;
begin
  Result := Min(Count, Generate(Offset, Buffer, Count) - Offset);
  if Result < 0 then
    Result := 0;
end;

procedure PlaceSynthetic(const Synthetic: TSyntheticFile);
var
  Vnode: ^TSyntheticVnode;
begin
  Vnode := TakeObject(SizeOf(TSyntheticVnode));
  if Vnode <> nil then
  begin
    Vnode^.Init(RegularFile, &444);
    Vnode^.Stateless := True;
    Vnode^.Generator := Synthetic.Generator;
  end;
  Place(Synthetic.Path, Vnode);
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
  Vnode: ^TDeviceVnode;
begin
  for Device in TDevice do
  begin
    Vnode := TakeObject(SizeOf(TDeviceVnode));
    if Vnode <> nil then
    begin
      Vnode^.Init(DeviceFile, &666);
      Vnode^.Stateless := True;
      Vnode^.Device := Device;
    end;
    Place(Paths[Device], Vnode);
  end;
  RegisterSyntheticFile('/proc/sys/kernel/random/uuid', @GenerateUuid);
  ObserveSyntheticFiles(@PlaceSynthetic);
end;

end.
