{ What a descriptor stands for: the base of the console, files, pipes and sockets, and the way to wait until one of
  them is ready. Every method may be called on any core. }
unit Kernel.Process.Files;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.SpinLocks, Kernel.Base.Time;

type
  { The values are the top four bits of a Unix mode. }
  TFileKind = (PipeFile = 1, DeviceFile = 2, DirectoryFile = 4, RegularFile = 8, LinkFile = 10, SocketFile = 12);

  TFileStatus = record
    Kind: TFileKind;
    Permissions: Word;
    { Together they tell one file from every other. }
    Volume, Identity: QWord;
    Links: QWord;
    Size: Int64;
    { Nanoseconds since 1970. }
    Accessed, Modified, Changed: Int64;
  end;

  TFileMode = (ForReading, ForWriting, Appending, NonBlocking, Synchronous);
  TFileModes = set of TFileMode;

  { In the order of poll's bits. }
  TCondition = (Readable, Urgent, Writable, Failed, HungUp);
  TReadiness = set of TCondition;

  TSeekOrigin = (FromStart, FromCurrent, FromEnd);

  { While it is added to a file, each change of that file increments Signal^ and wakes those who wait on it. }
  PWatch = ^TWatch;
  TWatch = record
    Next: PWatch;
    Signal: PLongInt;
  end;

  { Take one from AllocateObject and call Init; the last Release frees it. }
  POpenFile = ^TOpenFile;
  TOpenFile = object
  strict private
    FReferences: LongInt;
    FWatchesLock: TSpinLock;
    FWatches: PWatch;
  public
    Kind: TFileKind;
    Modes: TFileModes;
    { The caller holds the first reference. }
    constructor Init(AKind: TFileKind; AModes: TFileModes);
    procedure Retain; inline;
    procedure Release;

    { These two wait unless the file is NonBlocking. By default the file is empty and swallows what it is given. }
    function Read(Buffer: PByte; Count: SizeInt): TResult; virtual;
    function Write(Buffer: PByte; Count: SizeInt): TResult; virtual;
    function Seek(Offset: Int64; Origin: TSeekOrigin): TResult; virtual;
    function GetStatus(out Status: TFileStatus): TResult; virtual;
    { How many bytes a Read would give at once. }
    function Available: TResult; virtual;
    function IsTerminal: Boolean; virtual;
    { Runs once, when the last reference has gone. May wait. }
    procedure Close; virtual;

    function Readiness: TReadiness; virtual;
    { To be called after the readiness has grown. Never waits. }
    procedure NotifyChange;
    { To wait for several files: watch them with one signal, read it, look at each, then FutexWait. }
    procedure AddWatch(var Watch: TWatch; var Signal: LongInt);
    procedure RemoveWatch(var Watch: TWatch);
    { Waits until one of the conditions holds; false at the deadline. }
    function WaitFor(Wanted: TReadiness; Deadline: TInstant = Never): Boolean;
  end;

implementation

uses
  Kernel.Mem.Objects, Kernel.Process.Limits, Kernel.Sched.Waiting;

{$warn 5024 off: the defaults ignore their arguments}

constructor TOpenFile.Init(AKind: TFileKind; AModes: TFileModes);
begin
  Kind := AKind;
  Modes := AModes;
  FReferences := 1;
end;

procedure TOpenFile.Retain;
begin
  InterlockedIncrement(FReferences);
end;

procedure TOpenFile.Release;
begin
  if InterlockedDecrement(FReferences) > 0 then
    Exit;
  Close;
  FreeObject(@Self);
end;

function TOpenFile.Read(Buffer: PByte; Count: SizeInt): TResult;
begin
  Result := 0;
end;

function TOpenFile.Write(Buffer: PByte; Count: SizeInt): TResult;
begin
  Result := Count;
end;

function TOpenFile.Seek(Offset: Int64; Origin: TSeekOrigin): TResult;
begin
  Result := -ESPIPE;
end;

function TOpenFile.GetStatus(out Status: TFileStatus): TResult;
begin
  Status := Default(TFileStatus);
  Status.Kind := Kind;
  Status.Permissions := &666;
  Status.Identity := PtrUInt(@Self);
  Status.Links := 1;
  Result := Success;
end;

function TOpenFile.Available: TResult;
begin
  Result := 0;
end;

function TOpenFile.IsTerminal: Boolean;
begin
  Result := False;
end;

procedure TOpenFile.Close;
begin
end;

function TOpenFile.Readiness: TReadiness;
begin
  Result := [Readable, Writable];
end;

{ Taking the lock is also the barrier between a change and the look at the watches, and between adding a watch and
  the look at the readiness. }
procedure TOpenFile.NotifyChange;
var
  Watch: PWatch;
begin
  FWatchesLock.Acquire;
  Watch := FWatches;
  while Watch <> nil do
  begin
    InterlockedIncrement(Watch^.Signal^);
    FutexWake(Watch^.Signal^);
    Watch := Watch^.Next;
  end;
  FWatchesLock.Release;
end;

procedure TOpenFile.AddWatch(var Watch: TWatch; var Signal: LongInt);
begin
  Watch.Signal := @Signal;
  FWatchesLock.Acquire;
  Watch.Next := FWatches;
  FWatches := @Watch;
  FWatchesLock.Release;
end;

procedure TOpenFile.RemoveWatch(var Watch: TWatch);
var
  Link: ^PWatch;
begin
  FWatchesLock.Acquire;
  Link := @FWatches;
  while Link^ <> @Watch do
    Link := @Link^^.Next;
  Link^ := Watch.Next;
  FWatchesLock.Release;
end;

function TOpenFile.WaitFor(Wanted: TReadiness; Deadline: TInstant): Boolean;
var
  Watch: TWatch;
  Signal, Seen: LongInt;
begin
  Signal := 0;
  Watch := Default(TWatch);
  AddWatch(Watch, Signal);
  repeat
    Seen := Signal;
    Result := Readiness * Wanted <> [];
  until Result or not FutexWait(Signal, Seen, Bounded(Deadline));
  RemoveWatch(Watch);
end;

end.
