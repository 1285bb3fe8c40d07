{ Work on several cores: tasks, calls, channels, and state that each core keeps for itself. See docs/cores.md. }
unit Anoa.Cores;

{$include anoa.inc}

interface

uses
  SysUtils, Rtl.Rings, Rtl.Semaphores, Rtl.Tasks;

type
  TTaskRoutine = procedure(Argument: Pointer);
  TNestedRoutine = procedure is nested;
  TMethodRoutine = procedure of object;

  { It needs no freeing, joined or not. }
  TTask = record
  private
    FRunning: IJoinable;
  public
    { Waits until the routine has returned. Any thread may, any number of times. }
    procedure Join;
  end;

  { A T for each core, on cache lines of its own. As a global or a field it starts as zeroes. }
  generic TPerCore<T> = record
  public type
    PValue = ^T;
  strict private
    FSlots: array[0..63] of record
      Value: T;
      Gap: array[1..64] of Byte;
    end;
  public
    function Local: PValue; inline;
    { Another core may be writing it at this moment. }
    function OnCore(Core: Integer): PValue;
  end;

  { A bounded queue between threads, on the same core or not. }
  generic TChannel<T> = class
  strict private
    FRing: TRing;
    FValues: array of T;
    function Put(const Value: T; TimeoutMs: Integer): Boolean;
  public
    constructor Create(Capacity: Integer);
    { Waits for room. False if the channel is closed. }
    function Send(const Value: T): Boolean;
    { False if it is full or closed. }
    function TrySend(const Value: T): Boolean;
    { False if the time runs out, or the channel is closed and empty. A negative timeout never runs out. }
    function Receive(out Value: T; TimeoutMs: Integer = -1): Boolean;
    { What has been sent can still be received. }
    procedure Close;
    function Closed: Boolean;
  end;

  { Objects, such as client connections, that the threads of the core that made them take turns to use. }
  generic TPool<T: class> = class
  public type
    TMakeFunction = function: T;
    TMakeMethod = function: T of object;
  strict private type
    TCorePool = record
      Idle: array of T;
      IdleCount: Integer;
      InUse: TSemaphore;
    end;
    TCorePools = specialize TPerCore<TCorePool>;
  strict private
    FMakeFunction: TMakeFunction;
    FMakeMethod: TMakeMethod;
    FLimit: Integer;
    FPools: TCorePools;
    procedure ReleasePlace;
  public
    { Each core makes at most Limit objects, as they are needed. }
    constructor Create(Make: TMakeFunction; Limit: Integer); overload;
    constructor Create(Make: TMakeMethod; Limit: Integer); overload;
    { Frees the objects that are idle. }
    destructor Destroy; override;
    { Waits while all are in use. }
    function Borrow: T;
    procedure Return(Item: T);
    { Instead of Return, for one that is broken: frees it. }
    procedure Discard(Item: T);
  end;

function CoreCount: Integer;
{ From 0. A thread never changes cores. }
function CurrentCore: Integer;
{ Lets the core's other threads, timers and devices have their turn. }
procedure Yield;

{ Runs the routine on a new thread of that core. An exception that leaves it ends the guest. }
function Spawn(Core: Integer; Routine: TTaskRoutine; Argument: Pointer = nil): TTask;

{ Runs the routine on that core, waits for it, and raises its exception here. }
procedure CallOn(Core: Integer; Routine: TTaskRoutine; Argument: Pointer = nil); overload;
procedure CallOn(Core: Integer; Routine: TProcedure); overload;
procedure CallOn(Core: Integer; Routine: TNestedRoutine); overload;
procedure CallOn(Core: Integer; Routine: TMethodRoutine); overload;

{ For a long call of a C library, which cannot yield: while the routine is in C, the core's other threads go on too.
  A core runs one such routine at a time. When 64 wait already, it raises EOutOfMemory, to which HTTP answers 503. }
procedure CallPreemptibly(Routine: TNestedRoutine);

implementation

uses
  Kernel.Base.Cores, Kernel.Process, Kernel.Process.Computations;

type
  { Unlike its ancestor, it is freed when it has been handled. }
  EQueueFull = class(EOutOfMemory)
    procedure AfterConstruction; override;
  end;

var
  Computations: array[0..MaxCores - 1] of TSemaphore;

function CoreCount: Integer;
begin
  Result := CoreTotal;
end;

function CurrentCore: Integer;
begin
  Result := CoreIndex;
end;

procedure Yield;
begin
  ProgramYield;
end;

procedure TTask.Join;
begin
  if FRunning <> nil then
    FRunning.Join;
end;

function Spawn(Core: Integer; Routine: TTaskRoutine; Argument: Pointer): TTask;
begin
  Result.FRunning := StartTask(Core, Routine, Argument);
end;

procedure CallOn(Core: Integer; Routine: TTaskRoutine; Argument: Pointer);
begin
  CallAndWait(Core, Routine, Argument);
end;

procedure RunPlain(Routine: Pointer);
begin
  TProcedure(Routine)();
end;

procedure CallOn(Core: Integer; Routine: TProcedure);
begin
  CallAndWait(Core, @RunPlain, Routine);
end;

procedure RunNested(Routine: Pointer);
begin
  TNestedRoutine(Routine^)();
end;

procedure CallOn(Core: Integer; Routine: TNestedRoutine);
begin
  CallAndWait(Core, @RunNested, @Routine);
end;

procedure RunMethod(Routine: Pointer);
begin
  TMethodRoutine(Routine^)();
end;

procedure CallOn(Core: Integer; Routine: TMethodRoutine);
begin
  CallAndWait(Core, @RunMethod, @Routine);
end;

procedure EQueueFull.AfterConstruction;
begin
  AllowFree := True;
end;

{ A sandbox is preempted anyway. }
procedure CallPreemptibly(Routine: TNestedRoutine);
const
  MostWaiting = 64;
begin
  if InSandbox or IsComputing then
  begin
    Routine;
    Exit;
  end;
  if Computations[CoreIndex].Waiting >= MostWaiting then
    raise EQueueFull.CreateFmt('%d long calls, such as password hashes, wait for this core already', [MostWaiting]);
  Computations[CoreIndex].Acquire(1);
  BeginComputation;
  try
    Routine;
  finally
    EndComputation;
    Computations[CoreIndex].Release;
  end;
end;

function TPerCore.Local: PValue;
begin
  Result := @FSlots[CurrentCore].Value;
end;

function TPerCore.OnCore(Core: Integer): PValue;
begin
  CheckCore(Core);
  Result := @FSlots[Core].Value;
end;

constructor TChannel.Create(Capacity: Integer);
begin
  if Capacity < 1 then
    raise EArgumentOutOfRangeException.CreateFmt('a channel needs room for at least one value, not %d', [Capacity]);
  FRing.Init(Capacity);
  SetLength(FValues, Capacity);
end;

function TChannel.Put(const Value: T; TimeoutMs: Integer): Boolean;
var
  Slot: SizeInt;
  Copied: T;
begin
  { A bad pointer must raise before a slot is claimed: one that is never passed on would block the channel. }
  Copied := Value;
  Slot := FRing.Claim(Sending, TimeoutMs);
  Result := Slot <> NoSlot;
  if not Result then
    Exit;
  FValues[Slot] := Copied;
  FRing.PassOn(Sending, Slot);
end;

function TChannel.Send(const Value: T): Boolean;
begin
  Result := Put(Value, -1);
end;

function TChannel.TrySend(const Value: T): Boolean;
begin
  Result := Put(Value, 0);
end;

function TChannel.Receive(out Value: T; TimeoutMs: Integer): Boolean;
var
  Slot: SizeInt;
begin
  Value := Default(T);
  Slot := FRing.Claim(Receiving, TimeoutMs);
  Result := Slot <> NoSlot;
  if not Result then
    Exit;
  Value := FValues[Slot];
  FValues[Slot] := Default(T);
  FRing.PassOn(Receiving, Slot);
end;

procedure TChannel.Close;
begin
  FRing.Close;
end;

function TChannel.Closed: Boolean;
begin
  Result := FRing.IsClosed;
end;

constructor TPool.Create(Make: TMakeFunction; Limit: Integer);
begin
  Create(TMakeMethod(nil), Limit);
  FMakeFunction := Make;
end;

constructor TPool.Create(Make: TMakeMethod; Limit: Integer);
begin
  if Limit < 1 then
    raise EArgumentOutOfRangeException.CreateFmt('a pool needs a limit of at least 1, not %d', [Limit]);
  FMakeMethod := Make;
  FLimit := Limit;
end;

destructor TPool.Destroy;
var
  Core, Index: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    for Index := 0 to FPools.OnCore(Core)^.IdleCount - 1 do
      FPools.OnCore(Core)^.Idle[Index].Free;
  inherited Destroy;
end;

function TPool.Borrow: T;
var
  Pool: ^TCorePool;
begin
  Pool := FPools.Local;
  Pool^.InUse.Acquire(FLimit);
  if Pool^.IdleCount > 0 then
  begin
    Dec(Pool^.IdleCount);
    Exit(Pool^.Idle[Pool^.IdleCount]);
  end;
  try
    if Assigned(FMakeFunction) then
      Result := FMakeFunction()
    else
      Result := FMakeMethod();
  except
    ReleasePlace;
    raise;
  end;
end;

procedure TPool.ReleasePlace;
begin
  if FPools.Local^.InUse.Held = 0 then
    raise EInvalidOpException.CreateFmt('core %d gives back an object that it has not borrowed', [CurrentCore]);
  FPools.Local^.InUse.Release;
end;

procedure TPool.Return(Item: T);
var
  Pool: ^TCorePool;
begin
  ReleasePlace;
  Pool := FPools.Local;
  if Pool^.IdleCount = Length(Pool^.Idle) then
    SetLength(Pool^.Idle, 2 * Pool^.IdleCount + 4);
  Pool^.Idle[Pool^.IdleCount] := Item;
  Inc(Pool^.IdleCount);
end;

procedure TPool.Discard(Item: T);
begin
  ReleasePlace;
  Item.Free;
end;

end.
