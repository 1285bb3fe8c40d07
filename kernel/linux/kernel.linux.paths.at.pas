{ The *at family: the calls that take a path together with the folder that it starts from. C libraries use no others. }
unit Kernel.Linux.Paths.At;

{%link-when unit rtl.libc}
{$include kernel.inc}

interface

implementation

uses
  Kernel.Base.Errno, Kernel.Fs.Vfs.Lookup, Kernel.Linux.Descriptors, Kernel.Linux.Files, Kernel.Linux.Paths,
  Kernel.Linux.Table, Kernel.Mem.Vm.Access, Kernel.Process.Files;

const
  AT_SYMLINK_NOFOLLOW = $100;
  AT_NO_AUTOMOUNT = $800;
  AT_EMPTY_PATH = $1000;
  AT_STATX_SYNC_TYPE = $6000;

function LastLinkOf(Flags: LongWord): TLastLink;
begin
  Result := FollowLink;
  if Flags and AT_SYMLINK_NOFOLLOW <> 0 then
    Result := KeepLink;
end;

{ Whether the call is about the descriptor's own file, which need not be a folder then. }
function MeansDescriptor(Path: Pointer; Flags: LongWord): Boolean;
var
  First: Char;
begin
  Result := (Flags and AT_EMPTY_PATH <> 0) and ((Path = nil) or CopyIn(First, Path, 1) and (First = #0));
end;

function DescribeAt(Folder: LongInt; Path: Pointer; Flags: LongWord; out Status: TFileStatus): TResult;

  function OfFile(var OpenFile: TOpenFile): TResult;
  begin
    Result := OpenFile.GetStatus(Status);
  end;

  function OfCurrentFolder(var Found: TPathLookup): TResult;
  begin
    Result := Found.Vnode^.GetStatus(Status);
  end;

begin
  if Flags and not (AT_SYMLINK_NOFOLLOW or AT_NO_AUTOMOUNT or AT_EMPTY_PATH or AT_STATX_SYNC_TYPE) <> 0 then
    Result := -EINVAL
  else if not MeansDescriptor(Path, Flags) then
    Result := Describe(Folder, Path, LastLinkOf(Flags), Status)
  else if Folder = AT_FDCWD then
    Result := AtExisting('.', FollowLink, @OfCurrentFolder)
  else
    Result := WithFile(Folder, @OfFile);
end;

function SysNewfstatat(Folder: LongInt; Path, Target: Pointer; Flags: LongWord): TResult;
var
  Status: TFileStatus;
begin
  Result := DescribeAt(Folder, Path, Flags, Status);
  if Result = Success then
    Result := DeliverStatus(Target, Status);
end;

function SysFaccessat(Folder: LongInt; Path: Pointer; Mode: LongWord): TResult;
begin
  Result := CheckAccess(Folder, Path, FollowLink, Mode);
end;

initialization
  SupplyCall('openat', @SysOpenat);
  SupplyCall('newfstatat', @SysNewfstatat);
  SupplyCall('readlinkat', @SysReadlinkat);
  SupplyCall('faccessat', @SysFaccessat);
  SupplyCall('fchmodat', @SysFchmodat);
  SupplyCall('mkdirat', @SysMkdirat);
  SupplyCall('symlinkat', @SysSymlinkat);
end.
