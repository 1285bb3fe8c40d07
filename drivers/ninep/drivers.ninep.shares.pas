{ Mounts the host's shared folders. Each option anoa.mount=TAG:ro|rw:PATH names a virtio-9p device by its tag. }
{%link-when always}
unit Drivers.NineP.Shares;

{$include kernel.inc}

interface

implementation

uses
  Drivers.NineP.Files, Drivers.NineP.Vnodes, Drivers.Virtio.Bus, Drivers.Virtio.Device, Kernel.Base.Errno,
  Kernel.Base.Panics, Kernel.Boot.Launch, Kernel.Fs.Root, Kernel.Fs.Vfs.Vnodes;

const
  MountOption = 'anoa.mount';
  HasTag = 0;
  { The volume in memory is the first. }
  FirstVolumeNumber = 2;

{ The configuration is the tag's length in two bytes, then the tag. }
function TagOf(Device: PVirtioDevice): string;
var
  Index: Integer;
begin
  Result := '';
  for Index := 0 to Device^.Configuration16(0) - 1 do
    Result := Result + Chr(Device^.Configuration8(SizeOf(Word) + Index));
end;

procedure MountShare(Device: PVirtioDevice; Number: Integer; ReadOnly: Boolean; Path: PChar);
var
  Share: PShare;
  Root: PVnode;
  Answer: TResult;
begin
  Share := ReserveObject(SizeOf(TShare));
  Share^.Volume.Number := FirstVolumeNumber + Number;
  Share^.Volume.ReadOnly := ReadOnly;
  Share^.Volume.IsOnHost := True;
  Share^.Channel.Init(Device);
  if not Share^.Channel.AgreeOnVersion then
    Panic(['cannot mount ', Path, ': the host does not speak 9P2000.L']);
  Answer := AttachRoot(Share, Root);
  if Answer <> Success then
    Panic(['cannot mount ', Path, ': the host answers with error ', -Answer]);
  Mount(Path, Root);
end;

{ Moves Text past the field and its colon. }
function TakeField(var Text: PChar): string;
begin
  Result := '';
  while not (Text^ in [':', #0]) do
  begin
    Result := Result + Text^;
    Inc(Text);
  end;
  if Text^ = ':' then
    Inc(Text);
end;

{ Whether the option names this device, which is then mounted. }
function TryMount(Device: PVirtioDevice; const Tag: string; Number: Integer): Boolean;
var
  Rest: PChar;
  Access: string;
begin
  Rest := Option(MountOption, Number);
  Result := TakeField(Rest) = Tag;
  Access := TakeField(Rest);
  if ((Access <> 'ro') and (Access <> 'rw')) or (Rest^ <> '/') then
    Panic([MountOption, '=', Option(MountOption, Number), ' is not of the form TAG:ro|rw:/PATH']);
  if Result then
    MountShare(Device, Number, Access = 'ro', Rest);
end;

{ Whether an option asked for the device. }
function MountIfAsked(Device: PVirtioDevice; Options: Integer): Boolean;
var
  Tag: string;
  Number: Integer;
begin
  Device^.IsOptional := True;
  if not Device^.Negotiate([HasTag]) then
    Exit(False);
  Device^.IsOptional := False;
  Tag := TagOf(Device);
  for Number := 0 to Options - 1 do
    if TryMount(Device, Tag, Number) then
      Exit(True);
  Result := False;
end;

procedure MountAll;
var
  Options, Mounted, Index: Integer;
begin
  Options := 0;
  while Option(MountOption, Options) <> nil do
    Inc(Options);
  Mounted := 0;
  Index := 0;
  while Mounted < Options do
  begin
    if FindVirtioDevice(SharedFolder, Index) = nil then
      Panic([Options - Mounted, ' of the ', MountOption, ' options name no virtio-9p device of their own']);
    Inc(Mounted, Ord(MountIfAsked(FindVirtioDevice(SharedFolder, Index), Options)));
    Inc(Index);
  end;
end;

initialization
  MountAll;
end.
