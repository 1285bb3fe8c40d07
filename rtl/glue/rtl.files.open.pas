{ The system calls on descriptors that only the file system gives a meaning, and pipes. }
unit Rtl.Files.Open;

{$include anoa.inc}

interface

uses
  UnixType, Kernel.Fs.Vfs.Vnodes;

function ExportSpace(const Space: TSpace; Linux: PStatFs): PtrInt;

implementation

uses
  Syscall, Kernel.Base.Errno, Kernel.Base.Sizes, Kernel.Fs.Pipes, Kernel.Fs.Vfs.Files, Kernel.Fs.Vfs.Locks,
  Kernel.Process.Descriptors, Kernel.Process.Files, Rtl.Descriptors, Rtl.SystemCalls;

type
  TVnodeFileCall = function(var VnodeFile: TVnodeFile): TResult is nested;

function ExportSpace(const Space: TSpace; Linux: PStatFs): PtrInt;
begin
  Result := CheckRoom(PtrInt(Linux), SizeOf(Linux^));
  if Result <> Success then
    Exit;
  Linux^ := Default(TStatFs);
  Linux^.bsize := PageSize;
  Linux^.frsize := PageSize;
  Linux^.blocks := Space.Total div PageSize;
  Linux^.bfree := Space.Free div PageSize;
  Linux^.bavail := Linux^.bfree;
  Linux^.namelen := MaxNameLength;
end;

{ ForOthers is the result for the console, a pipe or a socket. }
function OnVnodeFile(Descriptor: PtrInt; Call: TVnodeFileCall; ForOthers: TResult): PtrInt;
var
  OpenFile: POpenFile;
begin
  OpenFile := AcquireFile(LongInt(Descriptor));
  if OpenFile = nil then
    Exit(-EBADF);
  Result := ForOthers;
  if TypeOf(OpenFile^) = TypeOf(TVnodeFile) then
    Result := Call(PVnodeFile(OpenFile)^);
  OpenFile^.Release;
end;

function SysReadAt(const Arguments: TCallArguments): PtrInt;

  function Run(var VnodeFile: TVnodeFile): TResult;
  begin
    Result := CheckTransfer(@VnodeFile, ForReading, Pointer(Arguments[1]), Arguments[2]);
    if Result = Success then
      Result := VnodeFile.ReadAt(Arguments[3], PByte(Arguments[1]), Arguments[2]);
  end;

begin
  Result := OnVnodeFile(Arguments[0], @Run, -ESPIPE);
end;

function SysWriteAt(const Arguments: TCallArguments): PtrInt;

  function Run(var VnodeFile: TVnodeFile): TResult;
  begin
    Result := CheckTransfer(@VnodeFile, ForWriting, Pointer(Arguments[1]), Arguments[2]);
    if Result = Success then
      Result := VnodeFile.WriteAt(Arguments[3], PByte(Arguments[1]), Arguments[2]);
  end;

begin
  Result := OnVnodeFile(Arguments[0], @Run, -ESPIPE);
end;

function SysResize(const Arguments: TCallArguments): PtrInt;

  function Run(var VnodeFile: TVnodeFile): TResult;
  begin
    Result := VnodeFile.Resize(Arguments[1]);
  end;

begin
  Result := OnVnodeFile(Arguments[0], @Run, -EINVAL);
end;

function SysFlush(const Arguments: TCallArguments): PtrInt;

  function Run(var VnodeFile: TVnodeFile): TResult;
  begin
    Result := VnodeFile.Flush;
  end;

begin
  Result := OnVnodeFile(Arguments[0], @Run, -EINVAL);
end;

function SysDescribeVolume(const Arguments: TCallArguments): PtrInt;

  function Run(var VnodeFile: TVnodeFile): TResult;
  var
    Space: TSpace;
  begin
    Result := VnodeFile.GetSpace(Space);
    if Result = Success then
      Result := ExportSpace(Space, PStatFs(Arguments[1]));
  end;

begin
  Result := OnVnodeFile(Arguments[0], @Run, -EINVAL);
end;

function SysLock(const Arguments: TCallArguments): PtrInt;
{ Not taken from the unit Unix: that reads the time zone as it starts, so it must start after this one. }
const
  LOCK_SH = 1;
  LOCK_EX = 2;
  LOCK_NB = 4;
  LOCK_UN = 8;
var
  Kind: TLockKind;

  function Run(var VnodeFile: TVnodeFile): TResult;
  begin
    Result := VnodeFile.Lock(Kind, Arguments[1] and LOCK_NB = 0);
  end;

begin
  case Arguments[1] and not LOCK_NB of
    LOCK_SH: Kind := SharedLock;
    LOCK_EX: Kind := ExclusiveLock;
    LOCK_UN: Kind := Unlocked;
  else
    Exit(-EINVAL);
  end;
  Result := OnVnodeFile(Arguments[0], @Run, Success);
end;

function SysList(const Arguments: TCallArguments): PtrInt;
type
  { Linux's dirent64, which the name and a zero follow. }
  TEntryHeader = packed record
    Identity, NextOffset: QWord;
    Size: Word;
    Kind: Byte;
  end;
var
  Filled: SizeInt;
  Full: Boolean;

  function Add(const Name: TName; Kind: TFileKind; Identity: QWord): Boolean;
  var
    Header: ^TEntryHeader;
    Size: SizeInt;
  begin
    Size := Align(SizeOf(TEntryHeader) + Length(Name) + 1, SizeOf(QWord));
    Full := Filled + Size > Arguments[2];
    Result := not Full;
    if Full then
      Exit;
    Header := Pointer(Arguments[1] + Filled);
    FillChar(Header^, Size, 0);
    Header^.Identity := Identity;
    Header^.Size := Size;
    Header^.Kind := Ord(Kind);
    Move(Name[1], Header[1], Length(Name));
    Inc(Filled, Size);
  end;

  function Run(var VnodeFile: TVnodeFile): TResult;
  begin
    Result := VnodeFile.List(@Add);
  end;

begin
  Filled := 0;
  Full := False;
  Result := CheckRoom(Arguments[1], Arguments[2]);
  if Result = Success then
    Result := OnVnodeFile(Arguments[0], @Run, -ENOTDIR);
  if Filled > 0 then
    Result := Filled
  else if Full then
    Result := -EINVAL;
end;

function SysPipe(const Arguments: TCallArguments): PtrInt;
var
  Reader, Writer: POpenFile;
  Ends: array[0..1] of LongInt;
begin
  if CheckRoom(Arguments[0], SizeOf(Ends)) <> Success then
    Exit(-EFAULT);
  Result := OpenPipe(Reader, Writer);
  if Result <> Success then
    Exit;
  Ends[0] := AddDescriptor(Reader);
  Ends[1] := AddDescriptor(Writer);
  if (Ends[0] < 0) or (Ends[1] < 0) then
  begin
    CloseDescriptor(Ends[0]);
    CloseDescriptor(Ends[1]);
    Exit(-EMFILE);
  end;
  Move(Ends, Pointer(Arguments[0])^, SizeOf(Ends));
end;

initialization
  RegisterSystemCall(syscall_nr_pread64, @SysReadAt);
  RegisterSystemCall(syscall_nr_pwrite64, @SysWriteAt);
  RegisterSystemCall(syscall_nr_ftruncate, @SysResize);
  RegisterSystemCall(syscall_nr_fsync, @SysFlush);
  RegisterSystemCall(syscall_nr_fdatasync, @SysFlush);
  RegisterSystemCall(syscall_nr_fstatfs, @SysDescribeVolume);
  RegisterSystemCall(syscall_nr_flock, @SysLock);
  RegisterSystemCall(syscall_nr_getdents64, @SysList);
  RegisterSystemCall(syscall_nr_pipe, @SysPipe);
end.
