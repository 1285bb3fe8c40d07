{ Keeps the host and other guests from a shared file in which this guest uses record locks. QEMU's 9p server grants
  every lock without taking it, so the builder is asked (host/anoa/vm/locks.py). It locks the whole file, from the first
  record lock until the guest has closed and unmapped the file, or has ended. }
unit Kernel.Fs.Vfs.HostLocks;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Fs.Vfs.Files;

{ These three run on the owner's core. The builder knows a file only by its path. }
procedure NoteOpened(var VnodeFile: TVnodeFile; Path: PChar; Length: SizeInt);
{ Both take an open file's HostLock, which may be nil. The open file has a reference. }
function RetainHostLock(HostLock: Pointer): Pointer;
procedure ReleaseHostLock(HostLock: Pointer);
{ Gives -EAGAIN if somebody else has a lock in the file. }
function LockOnHost(var VnodeFile: TVnodeFile): TResult;

implementation

uses
  Kernel.Base.Time, Kernel.Boot.Launch, Kernel.Console, Kernel.Console.Device, Kernel.Fs.Vfs.Owner,
  Kernel.Fs.Vfs.Vnodes, Kernel.Mem.Objects, Kernel.Process.Files, Kernel.Sched.Threads;

const
  LongestPath = 1000;

type
  { One for each open file of the host's, however often it is open. }
  PHostLock = ^THostLock;
  THostLock = record
    Next: PHostLock;
    Volume: PVolume;
    Identity: QWord;
    References: SizeInt;
    IsHeld, WasRefused: Boolean;
    { As it is sent, and only as long as its path. }
    Request: record
      Name: Pointer;
      Path: array[0..MaxPathLength] of Char;
    end;
  end;

var
  First: PHostLock;
  Asking: TTurn;

procedure NoteOpened(var VnodeFile: TVnodeFile; Path: PChar; Length: SizeInt);
var
  Lock: PHostLock;
begin
  if not VnodeFile.Vnode^.Volume^.IsOnHost or (Length > LongestPath) then
    Exit;
  Lock := First;
  while (Lock <> nil)
    and ((Lock^.Identity <> VnodeFile.Vnode^.Identity) or (Lock^.Volume <> VnodeFile.Vnode^.Volume)) do
    Lock := Lock^.Next;
  if Lock = nil then
  begin
    Lock := AllocateObject(SizeOf(THostLock) - MaxPathLength + Length);
    if Lock = nil then
      Exit;
    Lock^.Volume := VnodeFile.Vnode^.Volume;
    Lock^.Identity := VnodeFile.Vnode^.Identity;
    Lock^.Request.Name := Lock;
    Move(Path^, Lock^.Request.Path, Length);
    Lock^.Next := First;
    First := Lock;
  end;
  VnodeFile.HostLock := RetainHostLock(Lock);
end;

function RetainHostLock(HostLock: Pointer): Pointer;
begin
  Result := HostLock;
  if HostLock <> nil then
    Inc(PHostLock(HostLock)^.References);
end;

procedure ReleaseHostLock(HostLock: Pointer);
var
  Lock: PHostLock absolute HostLock;
  Link: ^PHostLock;
begin
  if Lock = nil then
    Exit;
  Dec(Lock^.References);
  if Lock^.References > 0 then
    Exit;
  Link := @First;
  while Link^ <> Lock do
    Link := @Link^^.Next;
  Link^ := Lock^.Next;
  if Lock^.IsHeld then
    EmitRecord(LockFrame, @Lock^.Request, SizeOf(Pointer));
  FreeObject(Lock);
end;

{ Gives the host's errno. }
function Ask(var Lock: THostLock): Integer;
begin
  if NumericOption('anoa.locks', 0) = 0 then
    Exit(ENOSYS);
  EmitRecord(LockFrame, @Lock.Request, SizeOf(Pointer) + StrLen(Lock.Request.Path));
  while not TakeAnswer(Result) do
  begin
    if not IsFramed then
      Exit(EIO);
    ParkUninterruptibly(RecentNow + Millisecond);
  end;
end;

function LockOnHost(var VnodeFile: TVnodeFile): TResult;
var
  Lock: PHostLock;

  function Acquire: TResult;
  var
    Answer: Integer = 0;
  begin
    if not Lock^.IsHeld then
      Answer := Ask(Lock^);
    if Answer = EAGAIN then
    begin
      if not Lock^.WasRefused then
        Log([PChar(Lock^.Request.Path), ' is locked by another guest or by a program on the host; see docs/files.md']);
      Lock^.WasRefused := True;
      Exit(-EAGAIN);
    end;
    if Answer <> 0 then
      Log(['the host cannot lock ', PChar(Lock^.Request.Path), ' (error ', Answer,
        '), so nothing else may use that file while this guest does']);
    Lock^.IsHeld := True;
    Result := Success;
  end;

  function Run: TResult;
  begin
    Result := Asking.Take(@Acquire);
  end;

begin
  Lock := VnodeFile.HostLock;
  if not VnodeFile.Vnode^.Volume^.IsOnHost or (VnodeFile.Kind <> RegularFile) or (Lock <> nil) and Lock^.IsHeld then
    Result := Success
  else if Lock = nil then
    Result := -ENOLCK
  else
    Result := OnOwner(@Run);
end;

end.
