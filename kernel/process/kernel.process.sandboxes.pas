{ A sandbox is where an isolated handler runs: an address space and a stack. The calling thread steps in, and comes
  out when the handler returns, or by force when it has gone too far. }
unit Kernel.Process.Sandboxes;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Context, Kernel.Arch.Paging, Kernel.Base.Time, Kernel.Mem.Stacks, Kernel.Mem.Vm.Spaces, Kernel.Process,
  Kernel.Process.Snapshots, Kernel.Sched.Threads;

type
  TRaiseForbidden = procedure(Action: PChar);

  PSandbox = ^TSandbox;
  TSandbox = record
  private
    { It must come first: the thread points to it. }
    FProcess: TProcess;
    FSnapshot: PSnapshot;
    FStack: PStack;
    FOutside: TContext;
    FRoutine: TThreadEntry;
    FArgument: Pointer;
    FRestores: DWord;
    FSpace: TSpace;
    function WipeStack: Boolean;
    procedure DropStack;
  public
    Next: PSandbox;
    { Whom it serves at present, if anybody. }
    Owner: Pointer;
    { Whether nothing has run in it since it was restored. }
    Fresh: Boolean;
    OpenDescriptors: Integer;
    { The routine must raise nothing. Afterwards the thread needs UseMainSpace to touch the program's memory. }
    function Run(Routine: TThreadEntry; Argument: Pointer; TimeLimit: TDuration): TEnding;
    { False if memory has run out; then the sandbox can only be freed. }
    function Restore: Boolean;
    procedure Free;
  end;

var
  { The run-time library's: raises the exception for Forbid. }
  RaiseForbidden: TRaiseForbidden;

{ Nil if memory has run out. It belongs to this core. }
function NewSandbox(Snapshot: PSnapshot): PSandbox;
{ Nil outside an isolated handler. }
function CurrentSandbox: PSandbox;

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Layout, Kernel.Arch.Unwind, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Boot.Faults,
  Kernel.Mem.Objects, Kernel.Sched.Watchdog;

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
  CurrentSandbox^.FProcess.Ending := Returned;
  Leave;
end;

procedure Explain(Ending: TEnding; const Trace: TBacktrace);
begin
  Report(['an isolated handler was ended: ', Explanations[Ending]], Trace);
end;

function IsDoomed(var Sandbox: TSandbox): Boolean;
begin
  if (Sandbox.FProcess.Ending = Returned) and (MonotonicNow >= CurrentThread^.KillAt) then
    Sandbox.FProcess.Ending := TimeRanOut;
  Result := Sandbox.FProcess.Ending <> Returned;
end;

procedure Check;
var
  Sandbox: PSandbox;
  Trace: TBacktrace;
  Action: PChar;
begin
  Sandbox := CurrentSandbox;
  if IsDoomed(Sandbox^) then
  begin
    CaptureBacktrace(Trace, 2);
    Explain(Sandbox^.FProcess.Ending, Trace);
    Leave;
  end;
  Action := Sandbox^.FProcess.Forbidden;
  Sandbox^.FProcess.Forbidden := nil;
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
  Result := Trace.Addresses[Index] >= @GlueCodeEnd;
end;

{ Takes the thread out now if it can, or must; otherwise the alarm tries again in a moment. }
function Evict(var Sandbox: TSandbox; var Position: TPosition; MayLeave, Must: Boolean): Boolean;
const
  RedZone = 128;
var
  Trace: TBacktrace;
begin
  Unwind(Position, Trace);
  Result := MayLeave and (Must or MayBeAbandoned(Trace));
  if not Result then
  begin
    HurryAlarm;
    Exit(not Must);
  end;
  Explain(Sandbox.FProcess.Ending, Trace);
  Position.Instruction := Pointer(@Leave);
  Position.Stack := PPointer(RoundDown(PtrUInt(Sandbox.FOutside.StackPointer) - RedZone, 16)) - 1;
end;

{ A stack that overflows inside the kernel may borrow from its guard until the kernel is done. }
function LendStack(var Stack: TStack; Address: PtrUInt): Boolean;
begin
  Result := (Address < Stack.Limit) and (Address >= PtrUInt(@Stack) - LargestStack);
  if Result then
    Stack.Limit := RoundDown(Address, PageSize);
end;

function CopyOnWrite(Address: PtrUInt): Boolean;
begin
  if LoadedSpace = nil then
    Result := UnshareForProgram(Address)
  else
    Result := LoadedSpace^.CopyPage(Address);
end;

function HandleTrapCause(Cause: TTrapCause; Address: PtrUInt; var Position: TPosition; MayLeave: Boolean): Boolean;
const
  Endings: array[WroteToReadOnly..FaultedInKernel] of TEnding = (MemoryRanOut, MemoryRanOut, StackRanOut, MemoryRanOut,
    Corrupted);
var
  Sandbox: PSandbox;
  CanGoOn: Boolean = False;
begin
  Sandbox := CurrentSandbox;
  if Cause = StackGrew then
  begin
    CanGoOn := True;
    if HandlersMayTakePages then
      Exit(True);
  end;
  if Cause = WroteToReadOnly then
  begin
    if not IsProgramMemory(Address) then
      Exit(False);
    CanGoOn := CopyOnWrite(Address);
    if CanGoOn and ((Sandbox = nil) or HandlersMayTakePages) then
      Exit(True);
    if Sandbox = nil then
      PanicAt(Position, ['out of memory for a copy of a page of the snapshot'], OutOfMemoryCode);
  end;
  if Sandbox = nil then
    Exit(False);
  if Cause = AlarmRang then
    Exit(IsDoomed(Sandbox^) and Evict(Sandbox^, Position, MayLeave, False));
  if Cause = StackOverflowed then
    CanGoOn := LendStack(Sandbox^.FStack^, Address);
  if Sandbox^.FProcess.Ending = Returned then
    Sandbox^.FProcess.Ending := Endings[Cause];
  Result := Evict(Sandbox^, Position, MayLeave, not CanGoOn);
end;

function NewSandbox(Snapshot: PSnapshot): PSandbox;
begin
  Result := AllocateObject(SizeOf(TSandbox));
  if Result = nil then
    Exit;
  Result^.FSnapshot := Snapshot;
  Result^.FProcess := CurrentProcess^;
  Result^.FProcess.BeforeReturn := @Check;
  if not Result^.FSpace.Init(Snapshot^.Root) then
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
  Thread^.KillAt := MonotonicNow + TimeLimit;
  OwnVariables := Thread^.Locals;
  Thread^.Locals := FSnapshot^.ThreadVariables;
  ThisCore^.Anchor.ThreadVariables := Thread^.Locals;
  UseSpace(FSpace.RootAddress);
  Thread^.Process := @Self;
  SwitchContext(FOutside, NewContext(FStack, @Enter));
  Thread^.Process := nil;
  Thread^.KillAt := Never;
  { Loading other tables is slow, and the next handler is likely to use these. }
  Thread^.Root := AnySpace;
  Thread^.Locals := OwnVariables;
  ThisCore^.Anchor.ThreadVariables := OwnVariables;
  Fresh := False;
  Result := FProcess.Ending;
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
  FSpace.Restore(Thoroughly);
  if (FStack <> nil) and ((Thoroughly and (FStack^.PagesGrown > 2)) or not WipeStack) then
    DropStack;
  if FStack = nil then
    FStack := MakeFreshStack(CoreIndex, StackSize);
  Fresh := FStack <> nil;
  Result := Fresh;
end;

procedure TSandbox.Free;
begin
  FSpace.Done;
  DropStack;
  FreeObject(@Self);
end;

initialization
  Intervene := @HandleTrapCause;
end.
