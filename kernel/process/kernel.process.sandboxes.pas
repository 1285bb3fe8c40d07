{ A sandbox is a process that starts as a snapshot, and can be made to look like it again. It has a stack, but no thread
  of its own: the calling thread steps in, and comes out when the routine returns, or by force when it is killed. }
unit Kernel.Process.Sandboxes;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Context, Kernel.Base.Time, Kernel.Mem.Stacks, Kernel.Mem.Vm.Spaces, Kernel.Process,
  Kernel.Process.Snapshots, Kernel.Sched.Threads;

type
  PSandbox = ^TSandbox;
  TSandbox = record
  private
    { It must come first: threads point to it. }
    FProcess: TProcess;
    FSnapshot: PSnapshot;
    FStack: PStack;
    FThread: PThread;
    FOutside: TContext;
    FRoutine: TThreadEntry;
    FArgument: Pointer;
    FRestores: DWord;
    FSpace: TAddressSpace;
    function WipeStack: Boolean;
    procedure DropStack;
  public
    Next: PSandbox;
    { Whom it serves at present, if anybody. }
    Owner: Pointer;
    { Whether nothing has run in it since it was restored. }
    Fresh: Boolean;
    { The routine must raise nothing. Afterwards the thread needs UseMainSpace to touch the program's memory. }
    function Run(Routine: TThreadEntry; Argument: Pointer; TimeLimit: TDuration): TEnding;
    { When its work is over: gives back what cannot wait for Restore, which is its files, and memory that is needed.
      May wait. }
    procedure Vacate;
    { Its memory and its stack. False if memory has run out; then the sandbox can only be freed. }
    function Restore: Boolean;
    procedure Free;
  end;

var
  { The run-time library's: raises the exception for Forbid. }
  RaiseForbidden: procedure(Action: PChar);

{ Nil if memory has run out. It belongs to this core. }
function NewSandbox(Snapshot: PSnapshot): PSandbox;
{ Nil outside an isolated handler. }
function CurrentSandbox: PSandbox;

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Arch.Traps, Kernel.Arch.Unwind, Kernel.Base.Cores,
  Kernel.Base.Sizes, Kernel.Mem.Objects, Kernel.Mem.Pages, Kernel.Mem.Vm.Snapshots, Kernel.Sched.Reports,
  Kernel.Sched.Watchdog;

const
  StackSize = 4 * MiB;
  Explanations: array[TimeRanOut..Corrupted] of PChar = ('it passed its time limit', 'stack overflow',
    'it ran out of memory', 'it made the kernel fault');

function CurrentSandbox: PSandbox;
begin
  Result := CurrentThread^.Process;
end;

procedure Leave;
var
  Abandoned: TContext;
begin
  SwitchContext(Abandoned, CurrentSandbox^.FOutside);
end;

procedure Enter;
begin
  CurrentSandbox^.FRoutine(CurrentSandbox^.FArgument);
  CurrentProcess^.Ending := Returned;
  Leave;
end;

procedure Explain(const Trace: TBacktrace);
begin
  Report(['an isolated handler was ended: ', Explanations[CurrentProcess^.Ending]], Trace);
end;

procedure BeforeReturn;
var
  Process: PProcess;
  Trace: TBacktrace;
  Action: PChar;
begin
  Process := CurrentProcess;
  if (Process^.Ending = Returned) and (MonotonicNow >= CurrentThread^.KillAt) then
    Process^.Ending := TimeRanOut;
  if Process^.Ending <> Returned then
  begin
    CaptureBacktrace(Trace, 2);
    Explain(Trace);
    Leave;
  end;
  Action := Process^.Forbidden;
  Process^.Forbidden := nil;
  if Action <> nil then
    RaiseForbidden(Action);
end;

{ The kernel and its glue must finish what they have begun. So a thread may be taken out only if, looking outwards,
  the program's own code comes before any of theirs. The system unit serves both, and does not count. }
function MayBeAbandoned(const Trace: TBacktrace): Boolean;
var
  Index: Integer = 0;
begin
  while (Index < Trace.Count - 1) and (Trace.Addresses[Index] >= @GlueCodeEnd)
    and (Trace.Addresses[Index] < @SystemUnitCodeEnd) do
    Inc(Index);
  Result := (Trace.Addresses[Index] >= @GlueCodeEnd) or (Trace.Addresses[Index] < @CodeStart);
end;

function Evict(var Frame: TTrapFrame; Must: Boolean): Boolean;
var
  Trace: TBacktrace;
begin
  { A thread that acts for the sandbox on another core is the kernel's, and has to finish. }
  if CurrentSandbox^.FThread <> CurrentThread then
    Exit(not Must);
  Unwind(Frame.Position, Trace);
  if not (Frame.HadInterruptsEnabled and (Must or MayBeAbandoned(Trace))) then
  begin
    HurryWatchdog;
    Exit(not Must);
  end;
  Explain(Trace);
  Frame.Redirect(@Leave, 0, CurrentSandbox^.FOutside.StackPointer);
  Result := True;
end;

function NewSandbox(Snapshot: PSnapshot): PSandbox;
begin
  Result := AllocateObject(SizeOf(TSandbox));
  if Result = nil then
    Exit;
  Result^.FSnapshot := Snapshot;
  Result^.FProcess.Space := @Result^.FSpace;
  Result^.FProcess.Descriptors.Origin := @Snapshot^.Process.Descriptors;
  { It may change neither, so it needs no copy of the path. }
  Result^.FProcess.Folder := Snapshot^.Process.Folder;
  Result^.FProcess.Umask := Snapshot^.Process.Umask;
  Result^.FProcess.BeforeReturn := @BeforeReturn;
  Result^.FProcess.Evict := @Evict;
  if not CopySpace(Result^.FSpace, Snapshot^.Process.Space) then
    FreeObject(Result)
  else if Result^.Restore then
    Exit
  else
    Result^.Free;
  Result := nil;
end;

function TSandbox.Run(Routine: TThreadEntry; Argument: Pointer; TimeLimit: TDuration): TEnding;
var
  Thread: PThread;
  OwnVariables: Pointer;
begin
  FRoutine := Routine;
  FArgument := Argument;
  FProcess.Ending := Returned;
  FProcess.Forbidden := nil;
  Thread := CurrentThread;
  FThread := Thread;
  OwnVariables := Thread^.Locals;
  Thread^.Locals := FSnapshot^.ThreadVariables;
  ThisCore^.ThreadVariables := Thread^.Locals;
  UseSpace(FProcess.Space);
  Thread^.KillAt := MonotonicNow + TimeLimit;
  Thread^.Process := @FProcess;
  SwitchContext(FOutside, NewContext(FStack, @Enter));
  Thread^.Process := nil;
  Thread^.KillAt := Never;
  { Loading other tables is slow, and the next handler is likely to use these. }
  Thread^.Space := nil;
  Thread^.Locals := OwnVariables;
  ThisCore^.ThreadVariables := OwnVariables;
  Fresh := False;
  Result := FProcess.Ending;
end;

procedure TSandbox.Vacate;
begin
  { Closing a file takes memory too, and so does the next client, who may come to another core. }
  if not Fresh and MemoryIsShort then
    Restore;
  FProcess.Descriptors.Clear;
end;

{ False if the stack has grown far, or with gaps. }
function TSandbox.WipeStack: Boolean;
const
  MostWiped = 16;
var
  Page: Integer;
begin
  Result := FStack^.PagesGrown <= MostWiped;
  for Page := 2 to FStack^.PagesGrown do
    Result := Result and IsMapped(PtrUInt(FStack + 1) - PtrUInt(Page) * PageSize);
  if Result then
    FillChar(PByte(FStack + 1)[-FStack^.PagesGrown * PageSize], FStack^.PagesGrown * PageSize - SizeOf(TStack), 0);
end;

procedure TSandbox.DropStack;
begin
  if FStack = nil then
    Exit;
  ReleaseStack(FStack);
  TrimStacks;
  FStack := nil;
end;

function TSandbox.Restore: Boolean;
const
  { Pages that only a rare request needs should not be copied for ever. }
  ThoroughEvery = 1024;
var
  Thoroughly: Boolean;
begin
  FRestores := (FRestores + 1) mod ThoroughEvery;
  Thoroughly := (FRestores = 0) or (FProcess.Ending <> Returned);
  RestoreSpace(FSpace, Thoroughly);
  if (FStack <> nil) and ((Thoroughly and (FStack^.PagesGrown > 2)) or not WipeStack) then
    DropStack;
  if FStack = nil then
    FStack := MakeFreshStack(ProgramStack, CoreIndex, StackSize);
  Fresh := FStack <> nil;
  Result := Fresh;
end;

procedure TSandbox.Free;
begin
  FreeSpace(FSpace);
  DropStack;
  FreeObject(@Self);
end;

end.
