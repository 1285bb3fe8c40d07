{ A cell is where an isolated handler runs: an address space and a stack. The calling thread steps in, and comes
  out when the handler returns, or by force when it has gone too far. }
unit Kernel.Isolation.Cells;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Context, Kernel.Arch.Paging, Kernel.Isolation.Spaces, Kernel.Mem.Stacks, Kernel.Sched.Confinement,
  Kernel.Sched.Threads, Kernel.Time;

type
  TEnding = (Returned, TimeRanOut, StackRanOut, MemoryRanOut, Corrupted);

  { What all cells of a service have in common. }
  PPrototype = ^TPrototype;
  TPrototype = record
    Snapshot: PPageTable;
    { An address inside the snapshot. }
    ThreadVariables: Pointer;
    TimeLimit: TDuration;
    RaiseForbidden: procedure(Action: PChar);
  end;

  PCell = ^TCell;
  TCell = record
  private
    { It must come first: the thread points to it. }
    FConfinement: TConfinement;
    FPrototype: PPrototype;
    FStack: PStack;
    FOutside: TContext;
    FRoutine: TThreadEntry;
    FArgument: Pointer;
    FEnding: TEnding;
    FRestores: DWord;
    FSpace: TSpace;
    function WipeStack: Boolean;
    procedure DropStack;
  public
    Next: PCell;
    { Whom it serves at present, if anybody. }
    Tenant: Pointer;
    { Whether nothing has run in it since it was restored. }
    Fresh: Boolean;
    OpenDescriptors: Integer;
    { The routine must raise nothing. Afterwards the thread's root is AnyRoot. }
    function Run(Routine: TThreadEntry; Argument: Pointer): TEnding;
    { False if memory has run out; then the cell can only be freed. }
    function Restore: Boolean;
    procedure Free;
  end;

{ Nil if memory has run out. It belongs to this core. }
function NewCell(Prototype: PPrototype): PCell;
{ Nil outside an isolated handler. }
function CurrentCell: PCell;
{ Before the first snapshot. }
procedure SetUpCells;

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Layout, Kernel.Arch.Unwind, Kernel.Cores, Kernel.Faults, Kernel.Isolation.Snapshots,
  Kernel.Mem.Objects, Kernel.Sched.Alarm;

const
  StackSize = 4 * MiB;
  Explanations: array[TimeRanOut..Corrupted] of PChar = ('it passed its time limit', 'stack overflow',
    'it ran out of memory', 'it made the kernel fault');

function CurrentCell: PCell;
begin
  Result := CurrentThread^.Confinement;
end;

procedure Leave;
var
  Abandoned: TContext;
begin
  SwitchContext(Abandoned, CurrentCell^.FOutside);
end;

procedure Enter;
begin
  CurrentCell^.FRoutine(CurrentCell^.FArgument);
  CurrentCell^.FEnding := Returned;
  Leave;
end;

procedure Explain(Ending: TEnding; const Trace: TBacktrace);
begin
  Report(['an isolated handler was ended: ', Explanations[Ending]], Trace);
end;

function IsDoomed(var Cell: TCell): Boolean;
begin
  if (Cell.FEnding = Returned) and (MonotonicNow >= Cell.FConfinement.GiveUpAt) then
    Cell.FEnding := TimeRanOut;
  Result := Cell.FEnding <> Returned;
end;

procedure Check;
var
  Cell: PCell;
  Trace: TBacktrace;
  Action: PChar;
begin
  Cell := CurrentCell;
  if Cell^.FConfinement.Starved then
    Cell^.FEnding := MemoryRanOut;
  if IsDoomed(Cell^) then
  begin
    CaptureBacktrace(Trace, 2);
    Explain(Cell^.FEnding, Trace);
    Leave;
  end;
  Action := Cell^.FConfinement.Forbidden;
  Cell^.FConfinement.Forbidden := nil;
  if Action <> nil then
    Cell^.FPrototype^.RaiseForbidden(Action);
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
function Evict(var Cell: TCell; var Position: TPosition; MayLeave, Must: Boolean): Boolean;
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
  Explain(Cell.FEnding, Trace);
  Position.Instruction := Pointer(@Leave);
  Position.Stack := PPointer(RoundDown(PtrUInt(Cell.FOutside.StackPointer) - RedZone, 16)) - 1;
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

function HandleIncident(Incident: TIncident; Address: PtrUInt; var Position: TPosition; MayLeave: Boolean): Boolean;
const
  Endings: array[WroteToReadOnly..FaultedInKernel] of TEnding = (MemoryRanOut, MemoryRanOut, StackRanOut, MemoryRanOut,
    Corrupted);
var
  Cell: PCell;
  CanGoOn: Boolean = False;
begin
  Cell := CurrentCell;
  if Incident = StackGrew then
  begin
    CanGoOn := True;
    if HandlersMayTakePages then
      Exit(True);
  end;
  if Incident = WroteToReadOnly then
  begin
    if not IsProgramMemory(Address) then
      Exit(False);
    CanGoOn := CopyOnWrite(Address);
    if CanGoOn and ((Cell = nil) or HandlersMayTakePages) then
      Exit(True);
    if Cell = nil then
      PanicAt(Position, ['out of memory for a copy of a page of the snapshot'], OutOfMemoryCode);
  end;
  if Cell = nil then
    Exit(False);
  if Incident = AlarmRang then
    Exit(IsDoomed(Cell^) and Evict(Cell^, Position, MayLeave, False));
  if Incident = StackOverflowed then
    CanGoOn := LendStack(Cell^.FStack^, Address);
  if Cell^.FEnding = Returned then
    Cell^.FEnding := Endings[Incident];
  Result := Evict(Cell^, Position, MayLeave, not CanGoOn);
end;

procedure SetUpCells;
begin
  Intervene := @HandleIncident;
end;

function NewCell(Prototype: PPrototype): PCell;
begin
  Result := AllocateObject(SizeOf(TCell));
  if Result = nil then
    Exit;
  Result^.FPrototype := Prototype;
  Result^.FConfinement.Check := @Check;
  if not Result^.FSpace.Init(Prototype^.Snapshot) then
    FreeObject(Result)
  else if Result^.Restore then
    Exit
  else
    Result^.Free;
  Result := nil;
end;

function TCell.Run(Routine: TThreadEntry; Argument: Pointer): TEnding;
var
  Thread: PThread;
  OwnVariables: Pointer;
begin
  FRoutine := Routine;
  FArgument := Argument;
  FEnding := Returned;
  FConfinement.Forbidden := nil;
  FConfinement.Starved := False;
  FConfinement.GiveUpAt := MonotonicNow + FPrototype^.TimeLimit;
  Thread := CurrentThread;
  OwnVariables := Thread^.Locals;
  Thread^.Locals := FPrototype^.ThreadVariables;
  ThisCore^.Anchor.ThreadVariables := Thread^.Locals;
  UseRoot(FSpace.RootAddress);
  Thread^.Confinement := @Self;
  SwitchContext(FOutside, NewContext(FStack, @Enter));
  Thread^.Confinement := nil;
  { Loading other tables is slow, and the next handler is likely to use these. }
  Thread^.Root := AnyRoot;
  Thread^.Locals := OwnVariables;
  ThisCore^.Anchor.ThreadVariables := OwnVariables;
  Fresh := False;
  Result := FEnding;
end;

{ False if the stack has grown far, or with gaps. }
function TCell.WipeStack: Boolean;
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

procedure TCell.DropStack;
begin
  if FStack = nil then
    Exit;
  ReleaseStack(FStack);
  TrimStacks;
  FStack := nil;
end;

function TCell.Restore: Boolean;
const
  { Pages that only a rare request needs should not be copied for ever. }
  ThoroughEvery = 1024;
var
  Thoroughly: Boolean;
begin
  FRestores := (FRestores + 1) mod ThoroughEvery;
  Thoroughly := (FRestores = 0) or (FEnding <> Returned);
  FSpace.Restore(Thoroughly);
  if (FStack <> nil) and ((Thoroughly and (FStack^.PagesGrown > 2)) or not WipeStack) then
    DropStack;
  if FStack = nil then
    FStack := MakeFreshStack(CoreIndex, StackSize);
  Fresh := FStack <> nil;
  Result := Fresh;
end;

procedure TCell.Free;
begin
  FSpace.Done;
  DropStack;
  FreeObject(@Self);
end;

end.
