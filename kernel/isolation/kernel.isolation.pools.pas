{ A core's cells for one service. A used cell is restored when the loop next polls, by which time the reply has
  left, or sooner if another request needs it. }
unit Kernel.Isolation.Pools;

{$include kernel.inc}

interface

uses
  Kernel.Isolation.Cells, Kernel.Sched.Loop, Kernel.Time;

type
  PCellPool = ^TCellPool;
  TCellPool = object(TPoller)
  strict private
    FPrototype: PPrototype;
    { Newest first, since its page tables are probably still loaded. So the used ones come first. }
    FIdle: PCell;
    FIdleCount: Integer;
    function TakeIdle: PCell;
  public
    constructor Init(Prototype: PPrototype);
    { A fresh cell, or nil if memory is short. }
    function Acquire: PCell;
    procedure Release(Cell: PCell);
    function Poll(Now: TInstant): Boolean; virtual;
  end;

implementation

uses
  Kernel.Mem.Pages;

constructor TCellPool.Init(Prototype: PPrototype);
begin
  inherited Init;
  FPrototype := Prototype;
end;

function TCellPool.TakeIdle: PCell;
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

function TCellPool.Acquire: PCell;
begin
  Result := nil;
  while (Result = nil) and (FIdle <> nil) do
    Result := TakeIdle;
  if (Result = nil) and not MemoryIsShort then
    Result := NewCell(FPrototype);
end;

procedure TCellPool.Release(Cell: PCell);
const
  MostIdle = 64;
begin
  if (FIdleCount >= MostIdle) or ((FIdleCount > 0) and MemoryIsShort) then
    Cell^.Free
  else
  begin
    Cell^.Next := FIdle;
    FIdle := Cell;
    Inc(FIdleCount);
  end;
end;

function TCellPool.Poll(Now: TInstant): Boolean;
var
  Cell: PCell;
begin
  Result := (FIdle <> nil) and not FIdle^.Fresh;
  Cell := FIdle;
  while (Cell <> nil) and not Cell^.Fresh do
  begin
    { If this fails for lack of memory, TakeIdle finds out. }
    Cell^.Restore;
    Cell := Cell^.Next;
  end;
end;

end.
