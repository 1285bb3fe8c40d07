{ The system calls on descriptors that only the file system gives a meaning, and pipes. }
unit Rtl.Files.Open;

{$include anoa.inc}

interface

uses
  UnixType, Kernel.Fs.Nodes;

function ExportSpace(const Space: TSpace; Linux: PStatFs): PtrInt;

implementation

uses
  Syscall, Kernel.Arch.Layout, Kernel.Fs.Outcomes, Kernel.Fs.OpenFiles, Kernel.Fs.Descriptors, Kernel.Fs.Locks,
  Kernel.Fs.NodeFiles, Kernel.Fs.Pipes, Rtl.SystemCalls, Rtl.Descriptors;

type
  TNodeFileCall = function(var NodeFile: TNodeFile): TOutcome is nested;

function ExportSpace(const Space: TSpace; Linux: PStatFs): PtrInt;
begin
  Result := CheckRoom(PtrInt(Linux), SizeOf(Linux^));
  if Result <> Done then
    Exit;
  Linux^ := Default(TStatFs);
  Linux^.bsize := PageSize;
  Linux^.frsize := PageSize;
  Linux^.blocks := Space.Total div PageSize;
  Linux^.bfree := Space.Free div PageSize;
  Linux^.bavail := Linux^.bfree;
  Linux^.namelen := MaxNameLength;
end;

{ ForOthers is the outcome for the console, a pipe or a socket. }
function OnNodeFile(Descriptor: PtrInt; Call: TNodeFileCall; ForOthers: TOutcome): PtrInt;
var
  OpenFile: POpenFile;
begin
  OpenFile := AcquireFile(LongInt(Descriptor));
  if OpenFile = nil then
    Exit(BadDescriptor);
  Result := ForOthers;
  if TypeOf(OpenFile^) = TypeOf(TNodeFile) then
    Result := Call(PNodeFile(OpenFile)^);
  OpenFile^.Release;
end;

function SysReadAt(const Arguments: TCallArguments): PtrInt;

  function Run(var NodeFile: TNodeFile): TOutcome;
  begin
    Result := CheckTransfer(@NodeFile, ForReading, Pointer(Arguments[1]), Arguments[2]);
    if Result = Done then
      Result := NodeFile.ReadAt(Arguments[3], PByte(Arguments[1]), Arguments[2]);
  end;

begin
  Result := OnNodeFile(Arguments[0], @Run, NotSeekable);
end;

function SysWriteAt(const Arguments: TCallArguments): PtrInt;

  function Run(var NodeFile: TNodeFile): TOutcome;
  begin
    Result := CheckTransfer(@NodeFile, ForWriting, Pointer(Arguments[1]), Arguments[2]);
    if Result = Done then
      Result := NodeFile.WriteAt(Arguments[3], PByte(Arguments[1]), Arguments[2]);
  end;

begin
  Result := OnNodeFile(Arguments[0], @Run, NotSeekable);
end;

function SysResize(const Arguments: TCallArguments): PtrInt;

  function Run(var NodeFile: TNodeFile): TOutcome;
  begin
    Result := NodeFile.Resize(Arguments[1]);
  end;

begin
  Result := OnNodeFile(Arguments[0], @Run, InvalidArgument);
end;

function SysFlush(const Arguments: TCallArguments): PtrInt;

  function Run(var NodeFile: TNodeFile): TOutcome;
  begin
    Result := NodeFile.Flush;
  end;

begin
  Result := OnNodeFile(Arguments[0], @Run, InvalidArgument);
end;

function SysDescribeVolume(const Arguments: TCallArguments): PtrInt;

  function Run(var NodeFile: TNodeFile): TOutcome;
  var
    Space: TSpace;
  begin
    Result := NodeFile.GetSpace(Space);
    if Result = Done then
      Result := ExportSpace(Space, PStatFs(Arguments[1]));
  end;

begin
  Result := OnNodeFile(Arguments[0], @Run, InvalidArgument);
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

  function Run(var NodeFile: TNodeFile): TOutcome;
  begin
    Result := NodeFile.Lock(Kind, Arguments[1] and LOCK_NB = 0);
  end;

begin
  case Arguments[1] and not LOCK_NB of
    LOCK_SH: Kind := SharedLock;
    LOCK_EX: Kind := ExclusiveLock;
    LOCK_UN: Kind := Unlocked;
  else
    Exit(InvalidArgument);
  end;
  Result := OnNodeFile(Arguments[0], @Run, Done);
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

  function Run(var NodeFile: TNodeFile): TOutcome;
  begin
    Result := NodeFile.List(@Add);
  end;

begin
  Filled := 0;
  Full := False;
  Result := CheckRoom(Arguments[1], Arguments[2]);
  if Result = Done then
    Result := OnNodeFile(Arguments[0], @Run, NotADirectory);
  if Filled > 0 then
    Result := Filled
  else if Full then
    Result := InvalidArgument;
end;

function SysPipe(const Arguments: TCallArguments): PtrInt;
var
  Reader, Writer: POpenFile;
  Ends: array[0..1] of LongInt;
begin
  if CheckRoom(Arguments[0], SizeOf(Ends)) <> Done then
    Exit(BadAddress);
  Result := OpenPipe(Reader, Writer);
  if Result <> Done then
    Exit;
  Ends[0] := AddDescriptor(Reader);
  Ends[1] := AddDescriptor(Writer);
  if (Ends[0] < 0) or (Ends[1] < 0) then
  begin
    CloseDescriptor(Ends[0]);
    CloseDescriptor(Ends[1]);
    Exit(TooManyOpenFiles);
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
