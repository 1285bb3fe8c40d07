{ Sandboxes that take and give back pages at random, under fixed and automatic limits. }
program QuotasModel;

uses
  Kernel.Base.Sizes, Kernel.Mem.Pages, Kernel.Mem.Vm.Quotas;

type
  THolder = record
    Quota: TMemoryQuota;
    Used: SizeInt;
  end;

{ Until it is refused, or has taken so many pages. Gives their number. }
function Take(var Holder: THolder; Demand: TDemand; Pages: SizeInt = MaxInt): SizeInt;
begin
  Result := 0;
  while (Result < Pages) and Holder.Quota.Allows(Holder.Used, Demand) do
  begin
    Inc(Holder.Used, PageSize);
    Inc(PagesInUse);
    Inc(Result);
  end;
end;

procedure Give(var Holder: THolder; Pages: SizeInt);
begin
  Dec(Holder.Used, Pages * PageSize);
  Dec(PagesInUse, Pages);
end;

{ Wherever it comes from, it stops at its limit, and the graces follow. }
procedure CheckAlone(Limit: SizeInt);
var
  Holder: THolder;
  Round: Integer;
begin
  Holder := Default(THolder);
  Holder.Quota.Limit := Limit;
  for Round := 1 to 5 do
  begin
    Take(Holder, HeapDemand);
    Assert(Abs(Holder.Used - Holder.Quota.LimitAt(Holder.Used)) <= 2 * PageSize, 'it stops at the limit');
    Assert(not Holder.Quota.Allows(Holder.Used, CacheDemand), 'and keeps nothing for reuse');
    Holder.Quota.GrantGrace;
    Assert(Take(Holder, HeapDemand) >= 31, 'an exception can be raised');
    Assert(Take(Holder, FirmDemand) in [31..33], 'a fault is allowed a little more');
    Give(Holder, 100 + Random(Holder.Used div PageSize - 100));
  end;
  Give(Holder, Holder.Used div PageSize);
end;

procedure CheckTogether(Count: Integer);
var
  Holders: array of THolder = nil;
  Step, Index: Integer;
begin
  SetLength(Holders, Count);
  for Step := 1 to 2000 do
  begin
    Index := Random(Count);
    if Random(10) = 0 then
      Give(Holders[Index], Random(Holders[Index].Used div PageSize))
    else
      Take(Holders[Index], HeapDemand, Random(500));
    Assert(FreePageTotal > 0, 'memory never runs out');
  end;
  for Index := 0 to Count - 1 do
  begin
    Assert(Take(Holders[Index], FirmDemand, 16) = 16, 'each can finish, whatever the others have taken');
    Give(Holders[Index], Holders[Index].Used div PageSize);
  end;
end;

var
  Seed: Integer;
begin
  for Seed := 1 to 50 do
  begin
    RandSeed := Seed;
    CheckAlone(AutomaticLimit);
    CheckAlone(LeastLimit + Random(1000) * PageSize);
    CheckTogether(1 + Random(4));
  end;
  WriteLn('finished');
end.
