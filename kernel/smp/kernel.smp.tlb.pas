{ TLB shootdown: after a change to page tables that other cores use, each must drop what it remembers of them. }
unit Kernel.Smp.Tlb;

{$include kernel.inc}

interface

procedure SetUpTlb;
{ When it returns, no core uses a translation that has changed. }
procedure ShootDownTlbs;
{ A core is not woken just for that. It calls this when it wakes. }
procedure FlushStaleTlb;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Paging, Kernel.Base.Cores, Kernel.Smp.Ipi;

var
  Stale: specialize TCoreLocal<LongInt>;

procedure SetUpTlb;
begin
  Stale.Reserve;
end;

procedure FlushStaleTlb;
begin
  if (Stale.Here^ <> 0) and (InterlockedExchange(Stale.Here^, 0) <> 0) then
    FlushWholeTlb;
end;

procedure FlushNow(Unused: Pointer);
begin
  FlushStaleTlb;
end;

procedure ShootDownTlbs;
var
  Awake: TCoreMask = 0;
  Core: Integer;
begin
  for Core := 0 to CoreTotal - 1 do
    Stale.OnCore(Core)^ := 1;
  { Keeps the loads of Sleeping from passing those stores. A core that wakes does the same the other way round,
    so either it sees its mark or we see it awake. }
  FullBarrier;
  for Core := 0 to CoreTotal - 1 do
    if (Core <> CoreIndex) and (CoreRecords[Core]^.Sleeping <> CoreAsleep) then
      Awake := Awake or TCoreMask(1) shl Core;
  CallByIpi(Awake, @FlushNow, nil);
  FlushStaleTlb;
end;

end.
