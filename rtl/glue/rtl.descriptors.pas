{ The system calls that work on any descriptor. }
unit Rtl.Descriptors;

{%link-when always}
{$include anoa.inc}

interface

uses
  BaseUnix, Kernel.Process.Files;

{ Translates the flags of open and fcntl. }
function ModesOf(Flags: LongInt): TFileModes;
{ Success if a call may put that many bytes at the address. }
function CheckRoom(Address: PtrInt; Size: SizeInt): PtrInt;
function ExportStatus(const Status: TFileStatus; Linux: PStat): PtrInt;
{ What is wrong with a transfer, or Success. The file may be nil. }
function CheckTransfer(OpenFile: POpenFile; Direction: TFileMode; Buffer: Pointer; Count: SizeInt): PtrInt;

implementation

uses
  Syscall, Kernel.Base.Errno, Kernel.Base.Readiness, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Fs.Console,
  Kernel.Process.Descriptors, Rtl.Buffers, Rtl.SystemCalls;

const
  F_DupFd = 0;
  AccessMask = 3;
  AccessModes: array[0..AccessMask] of TFileModes = ([ForReading], [ForWriting], [ForReading, ForWriting], []);
  ModeFlags: array[Appending..Synchronous] of LongInt = (O_APPEND, O_NONBLOCK, O_SYNC);

function ModesOf(Flags: LongInt): TFileModes;
var
  Mode: TFileMode;
begin
  Result := AccessModes[Flags and AccessMask];
  for Mode := Low(ModeFlags) to High(ModeFlags) do
    if Flags and ModeFlags[Mode] <> 0 then
      Include(Result, Mode);
end;

function FlagsOf(Modes: TFileModes): LongInt;
var
  Mode: TFileMode;
begin
  Result := 0;
  while AccessModes[Result] <> Modes * [ForReading, ForWriting] do
    Inc(Result);
  for Mode := Low(ModeFlags) to High(ModeFlags) do
    if Mode in Modes then
      Result := Result or ModeFlags[Mode];
end;

function CheckRoom(Address: PtrInt; Size: SizeInt): PtrInt;
begin
  Result := Success;
  if (Size > 0) and not IsUsableBuffer(Pointer(Address), Size, True) then
    Result := -EFAULT;
end;

procedure ExportTime(Time: Int64; out Seconds, Nanoseconds: QWord);
begin
  Seconds := QWord(Time div Second);
  Nanoseconds := Abs(Time mod Second);
end;

function ExportStatus(const Status: TFileStatus; Linux: PStat): PtrInt;
const
  SectorSize = 512;
begin
  Result := CheckRoom(PtrInt(Linux), SizeOf(Linux^));
  if Result <> Success then
    Exit;
  Linux^ := Default(TStat);
  Linux^.st_dev := Status.Volume;
  Linux^.st_ino := Status.Identity;
  Linux^.st_nlink := Status.Links;
  Linux^.st_mode := Ord(Status.Kind) shl 12 or Status.Permissions;
  Linux^.st_size := Status.Size;
  Linux^.st_blksize := PageSize;
  Linux^.st_blocks := (Status.Size + SectorSize - 1) div SectorSize;
  ExportTime(Status.Accessed, Linux^.st_atime, Linux^.st_atime_nsec);
  ExportTime(Status.Modified, Linux^.st_mtime, Linux^.st_mtime_nsec);
  ExportTime(Status.Changed, Linux^.st_ctime, Linux^.st_ctime_nsec);
end;

function CheckTransfer(OpenFile: POpenFile; Direction: TFileMode; Buffer: Pointer; Count: SizeInt): PtrInt;
begin
  if (OpenFile = nil) or not (Direction in OpenFile^.Modes) then
    Result := -EBADF
  else if Count < 0 then
    Result := -EINVAL
  else if (Count > 0) and not IsUsableBuffer(Buffer, Count, Direction = ForReading) then
    Result := -EFAULT
  else
    Result := Success;
end;

function Transfer(Descriptor: LongInt; Direction: TFileMode; Buffer: PByte; Count: SizeInt): PtrInt;
var
  OpenFile: POpenFile;
begin
  OpenFile := AcquireFile(Descriptor);
  Result := CheckTransfer(OpenFile, Direction, Buffer, Count);
  if Result = Success then
    if Direction = ForReading then
      Result := OpenFile^.Read(Buffer, Count)
    else
      Result := OpenFile^.Write(Buffer, Count);
  if OpenFile <> nil then
    OpenFile^.Release;
end;

function SysRead(const Arguments: TCallArguments): PtrInt;
begin
  Result := Transfer(LongInt(Arguments[0]), ForReading, PByte(Arguments[1]), Arguments[2]);
end;

function SysWrite(const Arguments: TCallArguments): PtrInt;
begin
  Result := Transfer(LongInt(Arguments[0]), ForWriting, PByte(Arguments[1]), Arguments[2]);
end;

function CanReadAtOnce(Descriptor: LongInt): Boolean;
var
  OpenFile: POpenFile;
begin
  OpenFile := AcquireFile(Descriptor);
  if OpenFile = nil then
    Exit(False);
  Result := Readable in OpenFile^.Readiness;
  OpenFile^.Release;
end;

function TransferParts(const Arguments: TCallArguments; Direction: TFileMode): PtrInt;
var
  Part: PIoVec;
  Index, Moved: PtrInt;
begin
  Result := 0;
  for Index := 0 to Arguments[2] - 1 do
  begin
    if (Result > 0) and (Direction = ForReading) and not CanReadAtOnce(LongInt(Arguments[0])) then
      Exit;
    Part := PIoVec(Arguments[1]) + Index;
    Moved := Transfer(LongInt(Arguments[0]), Direction, Part^.iov_base, SizeInt(Part^.iov_len));
    { A failure after some progress is left for the next call to meet. }
    if (Moved >= 0) or (Result = 0) then
      Inc(Result, Moved);
    if Moved < SizeInt(Part^.iov_len) then
      Exit;
  end;
end;

function SysReadParts(const Arguments: TCallArguments): PtrInt;
begin
  Result := TransferParts(Arguments, ForReading);
end;

function SysWriteParts(const Arguments: TCallArguments): PtrInt;
begin
  Result := TransferParts(Arguments, ForWriting);
end;

function SysClose(const Arguments: TCallArguments): PtrInt;
begin
  Result := CloseDescriptor(LongInt(Arguments[0]));
end;

type
  TFileCall = function(var OpenFile: TOpenFile; const Arguments: TCallArguments): PtrInt;

{ Makes a call on the file that the first argument names. }
function OnFile(Call: TFileCall; const Arguments: TCallArguments): PtrInt;
var
  OpenFile: POpenFile;
begin
  OpenFile := AcquireFile(LongInt(Arguments[0]));
  if OpenFile = nil then
    Exit(-EBADF);
  Result := Call(OpenFile^, Arguments);
  OpenFile^.Release;
end;

function SeekFile(var OpenFile: TOpenFile; const Arguments: TCallArguments): PtrInt;
begin
  if PtrUInt(Arguments[2]) > Ord(High(TSeekOrigin)) then
    Exit(-EINVAL);
  Result := OpenFile.Seek(Arguments[1], TSeekOrigin(Arguments[2]));
end;

function SysSeek(const Arguments: TCallArguments): PtrInt;
begin
  Result := OnFile(@SeekFile, Arguments);
end;

function DescribeFile(var OpenFile: TOpenFile; const Arguments: TCallArguments): PtrInt;
var
  Status: TFileStatus;
begin
  Result := OpenFile.GetStatus(Status);
  if Result = Success then
    Result := ExportStatus(Status, PStat(Arguments[1]));
end;

function SysDescribe(const Arguments: TCallArguments): PtrInt;
begin
  Result := OnFile(@DescribeFile, Arguments);
end;

function Duplicate(var OpenFile: TOpenFile; Lowest: PtrInt): PtrInt;
begin
  if PtrUInt(Lowest) >= MaxDescriptors then
    Exit(-EINVAL);
  OpenFile.Retain;
  Result := AddDescriptor(@OpenFile, Lowest);
end;

function ControlFile(var OpenFile: TOpenFile; const Arguments: TCallArguments): PtrInt;
const
  F_DupFdCloseOnExec = 1030;
  F_UnLck = 2;
  Changeable = [Appending, NonBlocking];
begin
  Result := Success;
  case Arguments[1] of
    F_DupFd, F_DupFdCloseOnExec: Result := Duplicate(OpenFile, Arguments[2]);
    F_GetFl: Result := FlagsOf(OpenFile.Modes);
    F_SetFl: OpenFile.Modes := OpenFile.Modes - Changeable + ModesOf(LongInt(Arguments[2])) * Changeable;
    { There is no exec to close on, and record locks only ever keep out other processes. }
    F_GetFd, F_SetFd, F_SetLk, F_SetLkW: ;
    F_GetLk: FLock(Pointer(Arguments[2])^).l_type := F_UnLck;
  else
    Result := -EINVAL;
  end;
end;

function SysControlFile(const Arguments: TCallArguments): PtrInt;
begin
  Result := OnFile(@ControlFile, Arguments);
end;

function ControlDevice(var OpenFile: TOpenFile; const Arguments: TCallArguments): PtrInt;
const
  GetTerminalSettings = $5401;
  CountAvailable = $541B;
  SetNonBlocking = $5421;
  TerminalSettingsSize = 36;
begin
  Result := Success;
  case Arguments[1] of
    GetTerminalSettings:
      if OpenFile.IsTerminal then
        FillChar(Pointer(Arguments[2])^, TerminalSettingsSize, 0)
      else
        Result := -ENOTTY;
    CountAvailable:
      PLongInt(Arguments[2])^ := LongInt(OpenFile.Available);
    SetNonBlocking:
      if PLongInt(Arguments[2])^ <> 0 then
        Include(OpenFile.Modes, NonBlocking)
      else
        Exclude(OpenFile.Modes, NonBlocking);
  else
    Result := -ENOTTY;
  end;
end;

function SysControlDevice(const Arguments: TCallArguments): PtrInt;
begin
  Result := OnFile(@ControlDevice, Arguments);
end;

function DuplicateFileTo(var OpenFile: TOpenFile; const Arguments: TCallArguments): PtrInt;
begin
  OpenFile.Retain;
  Result := ReplaceDescriptor(LongInt(Arguments[1]), @OpenFile);
end;

function SysDuplicateTo(const Arguments: TCallArguments): PtrInt;
begin
  Result := OnFile(@DuplicateFileTo, Arguments);
end;

function SysDuplicate(const Arguments: TCallArguments): PtrInt;
var
  Control: TCallArguments = (0, F_DupFd, 0, 0, 0, 0);
begin
  Control[0] := Arguments[0];
  Result := SysControlFile(Control);
end;

{ SysUtils looks for the time zone's file even in a program that uses no files. Rtl.Files replaces this. }
{$push}{$warn 5024 off}
function SysFindNothing(const Arguments: TCallArguments): PtrInt;
begin
  Result := -ENOENT;
end;
{$pop}

initialization
  OpenStandardDescriptors;
  RegisterSystemCall(syscall_nr_read, @SysRead);
  RegisterSystemCall(syscall_nr_write, @SysWrite);
  RegisterSystemCall(syscall_nr_readv, @SysReadParts);
  RegisterSystemCall(syscall_nr_writev, @SysWriteParts);
  RegisterSystemCall(syscall_nr_close, @SysClose);
  RegisterSystemCall(syscall_nr_lseek, @SysSeek);
  RegisterSystemCall(syscall_nr_fstat, @SysDescribe);
  RegisterSystemCall(syscall_nr_fcntl, @SysControlFile);
  RegisterSystemCall(syscall_nr_ioctl, @SysControlDevice);
  RegisterSystemCall(syscall_nr_dup, @SysDuplicate);
  RegisterSystemCall(syscall_nr_dup2, @SysDuplicateTo);
  RegisterSystemCall(syscall_nr_open, @SysFindNothing);
  RegisterSystemCall(syscall_nr_stat, @SysFindNothing);
end.
