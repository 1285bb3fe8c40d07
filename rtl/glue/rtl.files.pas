{ Brings in the file system, with the system calls that take a path.

  The routines that open a file survive in every image, since the console's text files point to them. So this unit is
  linked when one of their callers survives, or when the program itself calls BaseUnix. }
{%link-when symbol ^SYSTEM_\$\$_(RESET|REWRITE|APPEND|ERASE|RENAME|MKDIR|RMDIR|CHDIR|GETDIR)\$}
{%link-when symbol ^SYSUTILS_\$\$_(FILE(OPEN|CREATE|EXISTS|AGE|GETATTR|SETDATE)|DIRECTORYEXISTS)\$}
{%link-when symbol ^FPC_SYSC_(OPENDIR|ACCESS|UNLINK|RENAME|MKDIR|RMDIR|CHDIR|FTRUNCATE)$}
{%link-when symbol ^(BASE)?UNIX_\$\$_FP(LSTAT|LINK|SYMLINK|CHMOD|CHOWN|UTIME|UMASK|GETCWD|F?STATFS|FLOCK|FSYNC|PIPE)\$}
{%link-when symbol ^(DOS|UNIX)_\$\$_(FSEARCH|GETFATTR|FINDFIRST)\$}
{%link-when reference ^(FPC_SYSC_|BASEUNIX_\$\$_FP)(OPEN|STAT|READLINK|GETCWD|PREAD|PWRITE)\b}
unit Rtl.Files;

{$include anoa.inc}

interface

implementation

uses
  BaseUnix, Syscall, Kernel.Arch.Clock, Kernel.Base.Errno, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Fs.Devices,
  Kernel.Fs.Embedded, Kernel.Fs.Root, Kernel.Fs.Tmpfs.Files, Kernel.Fs.Vfs.Lookup, Kernel.Fs.Vfs.Paths,
  Kernel.Fs.Vfs.Vnodes, Kernel.Process, Kernel.Process.Descriptors, Kernel.Process.Files, Rtl.Buffers, Rtl.Descriptors,
  Rtl.Files.Open, Rtl.SystemCalls;

var
  CreationMask: Word = &022;

{ Nil, which every lookup refuses, unless the text can be read up to its end. }
function PathAt(Address: PtrInt): PChar;
var
  Rest: PtrUInt;
begin
  Result := PChar(Address);
  while IsUsableBuffer(Pointer(Address), 1, False) do
  begin
    Rest := PageSize - PtrUInt(Address) mod PageSize;
    if IndexByte(PChar(Address)^, Rest, 0) >= 0 then
      Exit;
    Inc(Address, Rest);
  end;
  Result := nil;
end;

function Permitted(Mode: PtrInt): Word;
begin
  Result := Mode and PermissionBits and not CreationMask;
end;

function SysOpen(const Arguments: TCallArguments): PtrInt;
const
  OptionFlags: array[TOpenOption] of LongInt = (O_CREAT, O_EXCL, O_TRUNC, O_DIRECTORY, O_NOFOLLOW);
var
  Options: TOpenOptions;
  Option: TOpenOption;
  OpenFile: POpenFile;
begin
  Options := [];
  for Option in TOpenOption do
    if Arguments[1] and OptionFlags[Option] <> 0 then
      Include(Options, Option);
  Result := OpenPath(PathAt(Arguments[0]), ModesOf(LongInt(Arguments[1])), Options, Permitted(Arguments[2]), OpenFile);
  if Result = Success then
    Result := AddDescriptor(OpenFile);
end;

function Describe(const Arguments: TCallArguments; LastLink: TLastLink): PtrInt;
var
  Status: TFileStatus;

  function Run(var Found: TPathLookup): TResult;
  begin
    Result := Found.Vnode^.GetStatus(Status);
  end;

begin
  Result := AtExisting(PathAt(Arguments[0]), LastLink, @Run);
  if Result = Success then
    Result := ExportStatus(Status, PStat(Arguments[1]));
end;

function SysDescribe(const Arguments: TCallArguments): PtrInt;
begin
  Result := Describe(Arguments, FollowLink);
end;

function SysDescribeLink(const Arguments: TCallArguments): PtrInt;
begin
  Result := Describe(Arguments, KeepLink);
end;

function SysDescribeVolume(const Arguments: TCallArguments): PtrInt;
var
  Space: TSpace;

  function Run(var Found: TPathLookup): TResult;
  begin
    Result := Found.Vnode^.GetSpace(Space);
  end;

begin
  Result := AtExisting(PathAt(Arguments[0]), FollowLink, @Run);
  if Result = Success then
    Result := ExportSpace(Space, Pointer(Arguments[1]));
end;

{ The program is root, whom permissions stop only from running what nobody may run. }
function SysAccess(const Arguments: TCallArguments): PtrInt;

  function Run(var Found: TPathLookup): TResult;
  const
    ExecuteBits = &111;
  var
    Status: TFileStatus;
  begin
    if (Arguments[1] and W_OK <> 0) and Found.Vnode^.Volume^.ReadOnly then
      Exit(-EROFS);
    if (Arguments[1] and X_OK = 0) or (Found.Vnode^.Kind = DirectoryFile) then
      Exit(Success);
    Result := Found.Vnode^.GetStatus(Status);
    if (Result = Success) and (Status.Permissions and ExecuteBits = 0) then
      Result := -EACCES;
  end;

begin
  Result := AtExisting(PathAt(Arguments[0]), FollowLink, @Run);
end;

function SysReadLink(const Arguments: TCallArguments): PtrInt;

  function Run(var Found: TPathLookup): TResult;
  begin
    if (Found.Vnode^.Kind <> LinkFile) or (Arguments[2] <= 0) then
      Exit(-EINVAL);
    Result := Min(Found.Vnode^.ReadLink(PChar(Arguments[1]), Arguments[2]), Arguments[2]);
  end;

begin
  Result := CheckRoom(Arguments[1], Arguments[2]);
  if Result = Success then
    Result := AtExisting(PathAt(Arguments[0]), KeepLink, @Run);
end;

function Change(Path: PChar; const Status: TFileStatus; Attributes: TAttributes): PtrInt;

  function Run(var Found: TPathLookup): TResult;
  begin
    if Found.Vnode^.Volume^.ReadOnly then
      Exit(-EROFS);
    Result := Found.Vnode^.SetStatus(Status, Attributes);
  end;

begin
  Result := AtExisting(Path, FollowLink, @Run);
end;

function SysSetPermissions(const Arguments: TCallArguments): PtrInt;
var
  Status: TFileStatus;
begin
  Status := Default(TFileStatus);
  Status.Permissions := Arguments[1] and PermissionBits;
  Result := Change(PathAt(Arguments[0]), Status, [PermissionsAttribute]);
end;

{ There is one user, who goes on owning everything. }
function SysSetOwner(const Arguments: TCallArguments): PtrInt;
begin
  Result := Change(PathAt(Arguments[0]), Default(TFileStatus), []);
end;

function SysSetTimes(const Arguments: TCallArguments): PtrInt;
const
  MaxSeconds = High(Int64) div Second;
var
  Times: PUTimBuf;
  Status: TFileStatus;
begin
  Times := PUTimBuf(Arguments[1]);
  Status := Default(TFileStatus);
  Status.Accessed := WallClockNow;
  Status.Modified := Status.Accessed;
  if Times <> nil then
  begin
    if not IsUsableBuffer(Times, SizeOf(Times^), False) then
      Exit(-EFAULT);
    if (Abs(Times^.actime) > MaxSeconds) or (Abs(Times^.modtime) > MaxSeconds) then
      Exit(-EINVAL);
    Status.Accessed := Times^.actime * Second;
    Status.Modified := Times^.modtime * Second;
  end;
  Result := Change(PathAt(Arguments[0]), Status, [TimesAttribute]);
end;

function SysMakeDirectory(const Arguments: TCallArguments): PtrInt;
begin
  Result := MakeDirectory(PathAt(Arguments[0]), Permitted(Arguments[1]));
end;

function SysRemoveDirectory(const Arguments: TCallArguments): PtrInt;
begin
  Result := RemovePath(PathAt(Arguments[0]), True);
end;

function SysUnlink(const Arguments: TCallArguments): PtrInt;
begin
  Result := RemovePath(PathAt(Arguments[0]), False);
end;

function SysRename(const Arguments: TCallArguments): PtrInt;
begin
  Result := RenamePath(PathAt(Arguments[0]), PathAt(Arguments[1]));
end;

function SysLink(const Arguments: TCallArguments): PtrInt;
begin
  Result := MakeHardLink(PathAt(Arguments[0]), PathAt(Arguments[1]));
end;

function SysSymbolicLink(const Arguments: TCallArguments): PtrInt;
begin
  Result := MakeSymbolicLink(PathAt(Arguments[0]), PathAt(Arguments[1]));
end;

function SysSetCurrentFolder(const Arguments: TCallArguments): PtrInt;
begin
  Forbid('Changing the current folder');
  Result := SetCurrentFolder(PathAt(Arguments[0]));
end;

function SysGetCurrentFolder(const Arguments: TCallArguments): PtrInt;
begin
  Result := CheckRoom(Arguments[0], Arguments[1]);
  if Result = Success then
    Result := GetCurrentFolder(PChar(Arguments[0]), Arguments[1]);
end;

function SysSetCreationMask(const Arguments: TCallArguments): PtrInt;
begin
  Forbid('Changing the umask');
  Result := CreationMask;
  CreationMask := Arguments[0] and &777;
end;

initialization
  PlaceDevices;
  Place('/proc/self/exe', NewTmpfsLink(PChar(AnsiString(ParamStr(0)))));
  PlaceEmbeddedFiles;
  RegisterSystemCall(syscall_nr_open, @SysOpen);
  RegisterSystemCall(syscall_nr_stat, @SysDescribe);
  RegisterSystemCall(syscall_nr_lstat, @SysDescribeLink);
  RegisterSystemCall(syscall_nr_statfs, @SysDescribeVolume);
  RegisterSystemCall(syscall_nr_access, @SysAccess);
  RegisterSystemCall(syscall_nr_readlink, @SysReadLink);
  RegisterSystemCall(syscall_nr_chmod, @SysSetPermissions);
  RegisterSystemCall(syscall_nr_chown, @SysSetOwner);
  RegisterSystemCall(syscall_nr_utime, @SysSetTimes);
  RegisterSystemCall(syscall_nr_mkdir, @SysMakeDirectory);
  RegisterSystemCall(syscall_nr_rmdir, @SysRemoveDirectory);
  RegisterSystemCall(syscall_nr_unlink, @SysUnlink);
  RegisterSystemCall(syscall_nr_rename, @SysRename);
  RegisterSystemCall(syscall_nr_link, @SysLink);
  RegisterSystemCall(syscall_nr_symlink, @SysSymbolicLink);
  RegisterSystemCall(syscall_nr_chdir, @SysSetCurrentFolder);
  RegisterSystemCall(syscall_nr_getcwd, @SysGetCurrentFolder);
  RegisterSystemCall(syscall_nr_umask, @SysSetCreationMask);
end.
