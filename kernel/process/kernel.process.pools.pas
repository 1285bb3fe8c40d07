{ A core's sandboxes for one service. A used sandbox is restored when the loop next polls, by which time the reply has
  left, or sooner if another request needs it. Idle ones are freed after a while, and at once when memory is short. One
  stands by, for refusing requests when no other can be made. }
unit Kernel.Process.Pools;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Process.Sandboxes, Kernel.Process.Snapshots, Kernel.Sched.Loop, Kernel.Sched.Timers;

type
  PSandboxPool = ^TSandboxPool;
  TSandboxPool = object(TPoller)
  private
    FSnapshot: PSnapshot;
    FLimits: TSandboxLimits;
    FNextPool: PSandboxPool;
    { Newest first, since its page tables are probably still loaded. So the used ones come first. }
    FIdle: PSandbox;
    { Of the idle ones, the oldest FUnneeded have not been taken since the timer last rang. }
    FIdleCount, FUnneeded: Integer;
    FAgeing: TTimer;
    FStandby: PSandbox;
    function TakeIdle: PSandbox;
    procedure Retire(Sandbox: PSandbox);
    procedure Shrink(Kept: Integer);
  public
    { On the core that will use it. It lies in kernel memory, is all zeroes, and lasts for ever. }
    constructor Init(Snapshot: PSnapshot; const Limits: TSandboxLimits);
    { A fresh sandbox, or nil if memory is short. }
    function Acquire: PSandbox;
    { For brief work, when Acquire has failed. Nil if it is in use, and the reserve has no room for another. }
    function AcquireStandby: PSandbox;
    { Closes the files that it has left open, and so may wait. }
    procedure Release(Sandbox: PSandbox);
    function Poll(Now: TInstant): Boolean; virtual;
  end;

implementation

uses
  Kernel.Base.Cores, Kernel.Mem.Pressure, Kernel.Process.Preemption, Kernel.Sched.Reclaim, Kernel.Sched.Threads;

const
  MostIdle = 64;
  AgeingInterval = 1 * Second;

var
  Pools: array[0..MaxCores - 1] of PSandboxPool;
  ReclaimerAdded: LongInt;

procedure DropIdleSandboxes;
var
  Pool: PSandboxPool;
begin
  Pool := Pools[CoreIndex];
  while (Pool <> nil) and ShortageGoesOn do
  begin
    Pool^.Shrink(0);
    Pool := Pool^.FNextPool;
  end;
end;

procedure Age(Context: Pointer);
var
  Pool: PSandboxPool absolute Context;
begin
  Pool^.Shrink(Pool^.FIdleCount - Pool^.FUnneeded);
  Pool^.FUnneeded := Pool^.FIdleCount;
  if Pool^.FIdleCount > 0 then
    StartTimer(Pool^.FAgeing, RecentNow + AgeingInterval);
end;

constructor TSandboxPool.Init(Snapshot: PSnapshot; const Limits: TSandboxLimits);
begin
  inherited Init;
  AddPoller(@Self);
  EnablePreemption;
  FSnapshot := Snapshot;
  FLimits := Limits;
  FAgeing.Handler := @Age;
  FAgeing.Context := @Self;
  FNextPool := Pools[CoreIndex];
  Pools[CoreIndex] := @Self;
  if InterlockedExchange(ReclaimerAdded, 1) = 0 then
    AddReclaimer(@DropIdleSandboxes);
end;

{ Nil if it could not be restored. }
function Refreshed(Sandbox: PSandbox): PSandbox; inline;
begin
  Result := Sandbox;
  if not (Sandbox^.Fresh or Sandbox^.Restore) then
  begin
    Sandbox^.Free;
    Result := nil;
  end;
end;

function TSandboxPool.TakeIdle: PSandbox;
begin
  Result := FIdle;
  FIdle := Result^.Next;
  Dec(FIdleCount);
  if FUnneeded > FIdleCount then
    FUnneeded := FIdleCount;
end;

{ The one that has the most pages ready stands by, since it will need the fewest when there are none. }
procedure TSandboxPool.Retire(Sandbox: PSandbox);
var
  Former: PSandbox;
begin
  Sandbox := Refreshed(Sandbox);
  if (Sandbox <> nil) and ((FStandby = nil) or (Sandbox^.PagesReady > FStandby^.PagesReady)) then
  begin
    Former := FStandby;
    FStandby := Sandbox;
    Sandbox := Former;
  end;
  if Sandbox <> nil then
    Sandbox^.Free;
end;

{ They are all alike, so it does not matter which go. }
procedure TSandboxPool.Shrink(Kept: Integer);
begin
  while FIdleCount > Kept do
    Retire(TakeIdle);
end;

function TSandboxPool.Acquire: PSandbox;
var
  Idle: PSandbox;
begin
  Result := nil;
  while (Result = nil) and (FIdle <> nil) do
  begin
    Idle := TakeIdle;
    Result := Refreshed(Idle);
  end;
  if (Result = nil) and not MemoryIsShort then
    Result := NewSandbox(FSnapshot, FLimits);
end;

function TSandboxPool.AcquireStandby: PSandbox;
const
  PagesToRefuse = 24;
begin
  Result := FStandby;
  FStandby := nil;
  if (Result = nil) and MayClaim(ForUrgentWork, PagesToRefuse) then
    Result := NewSandbox(FSnapshot, FLimits);
end;

procedure TSandboxPool.Release(Sandbox: PSandbox);
begin
  Sandbox^.Vacate;
  if (FStandby = nil) or (FIdleCount >= MostIdle) or MemoryIsShort then
    Retire(Sandbox)
  else
  begin
    Sandbox^.Next := FIdle;
    FIdle := Sandbox;
    Inc(FIdleCount);
    if not FAgeing.Running then
      StartTimer(FAgeing, RecentNow + AgeingInterval);
  end;
end;

function TSandboxPool.Poll(Now: TInstant): Boolean;
var
  Sandbox: PSandbox;
begin
  Result := False;
  Sandbox := FIdle;
  while (Sandbox <> nil) and not Sandbox^.Fresh do
  begin
    { If this fails for lack of memory, Acquire finds out. }
    if Sandbox^.Restore then
      Result := True;
    Sandbox := Sandbox^.Next;
  end;
end;

end.
