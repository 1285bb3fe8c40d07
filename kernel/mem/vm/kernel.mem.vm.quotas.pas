{ How much memory a sandbox may hold. Without a fixed limit it is a dynamic threshold, as for the queues of a switch:
  three quarters of what the sandbox holds and what is free. So one request can use most of a quiet guest, and however
  many are greedy, they leave some for the others. }
unit Kernel.Mem.Vm.Quotas;

{$include kernel.inc}

interface

uses
  Kernel.Base.Sizes;

const
  AutomaticLimit = 0;
  { A sandbox starts with up to this much from earlier requests. }
  LeastLimit = 512 * KiB;

type
  TDemand = (
    { To keep free pages for reuse. }
    CacheDemand,
    { The heap can pass a refusal on to the program. }
    HeapDemand,
    { A refusal ends the process. }
    FirmDemand);

  TMemoryQuota = record
  strict private
    FInGrace: Boolean;
    { What it held when it last fitted. Grace counts from there, so it can finish even if the threshold has fallen. }
    FGranted: SizeInt;
    function Fits(Used: SizeInt): Boolean;
  public
    Limit: SizeInt;
    { Whether a sandbox that holds so many bytes may take more. }
    function Allows(Used: SizeInt; Demand: TDemand): Boolean;
    { After a refusal the heap may go a little further, since raising and handling EOutOfMemory need memory too. }
    procedure GrantGrace;
    function LimitAt(Used: SizeInt): SizeInt;
  end;

implementation

uses
  Kernel.Mem.Pages;

const
  HeldPerFree = 3;
  HeapGrace = 128 * KiB;
  { The heap comes to the limit first, so that the program gets an exception where it can. }
  FirmGrace = 2 * HeapGrace;

function TMemoryQuota.Fits(Used: SizeInt): Boolean;
begin
  if Limit <> AutomaticLimit then
    Result := Used < Limit
  else
    Result := (Used < LeastLimit) or CanSpare(PagesFor(Used div HeldPerFree), ReservedPages);
end;

function TMemoryQuota.Allows(Used: SizeInt; Demand: TDemand): Boolean;
begin
  if Demand = CacheDemand then
    Exit(Fits(2 * Used));
  if Fits(Used) then
  begin
    FGranted := Used;
    FInGrace := FInGrace and not Fits(Used + HeapGrace);
    Result := True;
  end
  else if Demand = FirmDemand then
    Result := Used < FGranted + FirmGrace
  else
    Result := Used < FGranted + Ord(FInGrace) * HeapGrace;
end;

procedure TMemoryQuota.GrantGrace;
begin
  FInGrace := True;
end;

function TMemoryQuota.LimitAt(Used: SizeInt): SizeInt;
begin
  Result := Limit;
  if Limit = AutomaticLimit then
    Result := Max(LeastLimit, (Used + (FreePageTotal - ReservedPages) * PageSize) div (HeldPerFree + 1) * HeldPerFree);
end;

end.
