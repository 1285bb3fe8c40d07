{ A core's sandboxes for one service. A used sandbox is restored when the loop next polls, by which time the reply has
  left, or sooner if another request needs it. }
unit Kernel.Process.Pools;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Process.Sandboxes, Kernel.Process.Snapshots, Kernel.Sched.Loop;

type
  TSandboxPool = object(TPoller)
  strict private
    FSnapshot: PSnapshot;
    { Newest first, since its page tables are probably still loaded. So the used ones come first. }
    FIdle: PSandbox;
    FIdleCount: Integer;
    function TakeIdle: PSandbox;
  public
    { On the core that will use it. It lies in kernel memory, and lasts for ever. }
    constructor Init(Snapshot: PSnapshot);
    { A fresh sandbox, or nil if memory is short. }
    function Acquire: PSandbox;
    { Closes the files that it has left open, and so may wait. }
    procedure Release(Sandbox: PSandbox);
    function Poll(Now: TInstant): Boolean; virtual;
  end;

implementation

uses
  Kernel.Mem.Pages;

constructor TSandboxPool.Init(Snapshot: PSnapshot);
begin
  inherited Init;
  AddPoller(@Self);
  FSnapshot := Snapshot;
end;

function TSandboxPool.TakeIdle: PSandbox;
begin
  Result := FIdle;
  FIdle := Result^.Next;
  Dec(FIdleCount);
  if not (Result^.Fresh or Result^.Restore) then
  begin
    Result^.Free;
    Result := nil;
  end;
end;

function TSandboxPool.Acquire: PSandbox;
begin
  Result := nil;
  while (Result = nil) and (FIdle <> nil) do
    Result := TakeIdle;
  if (Result = nil) and not MemoryIsShort then
    Result := NewSandbox(FSnapshot);
end;

procedure TSandboxPool.Release(Sandbox: PSandbox);
const
  MostIdle = 64;
begin
  Sandbox^.Vacate;
  if (FIdleCount >= MostIdle) or ((FIdleCount > 0) and MemoryIsShort) then
    Sandbox^.Free
  else
  begin
    Sandbox^.Next := FIdle;
    FIdle := Sandbox;
    Inc(FIdleCount);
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
    { If this fails for lack of memory, TakeIdle finds out. }
    if Sandbox^.Restore then
      Result := True;
    Sandbox := Sandbox^.Next;
  end;
end;

end.
