{ Each core's share of RAM. A page belongs to whichever core freed it last, and a core that runs short
  asks the richest one for more. }
unit Kernel.Mem.Pages;

{$include kernel.inc}

interface

uses
  Kernel.Mem.PageLists;

procedure SetUpPages;
procedure AddPages(Start: Pointer; Count: SizeInt);
{ Until this is called the first core has all pages. }
procedure DivideRam;

{ Not zeroed; nil if no core has one. Never yields. }
function AllocatePage: Pointer;
procedure FreePage(Page: Pointer);
procedure FreePages(var List: TPageList);
{ Zeroed, or nil. For set-up: later, free pages seldom lie side by side. }
function AllocateContiguous(PageCount: SizeInt): Pointer;

{ Whether this many pages can be had while Spare others stay free. }
function CanSpare(PageCount, Spare: SizeInt): Boolean;
{ The pages that the program's heap leaves to stacks and to the connections that exist. }
function ReservedPages: SizeInt;
{ Set while this core does work that may reach into the reserve (Kernel.Mem.Pressure). }
function CoreIsUrgent: Boolean;
procedure SetCoreUrgent(Value: Boolean);

function PageTotal: SizeInt;
function FreePageTotal: SizeInt;
function FreePagesOn(Core: Integer): SizeInt;
{ For set-up that cannot go on. Like Panic, it lies in Kernel.Boot.Panics. }
procedure FailForLackOfMemory; noreturn; external name 'anoa_fail_for_lack_of_memory';

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Power, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Smp.Ipi;

type
  PShare = ^TShare;
  TShare = record
    Pages: TPageList;
    { A request from another core arrives as an interrupt, and must leave the list alone while this is set. }
    Changing: Boolean;
    Urgent: Boolean;
  end;

  { It lies on the stack of the core that asks. }
  TDonation = record
    Contiguous: SizeInt;
    TryAgain: Boolean;
    Pages: TPageList;
  end;

var
  Shares: specialize TCoreLocal<TShare>;
  Total, Reserved: SizeInt;

procedure SetUpPages;
begin
  Shares.Reserve;
end;

{ A fault for a new stack page would come back here, so the stack is touched first. }
function BeginChange: PShare; inline;
begin
  TouchStack;
  Result := Shares.Here;
  Result^.Changing := True;
end;

procedure AddPages(Start: Pointer; Count: SizeInt);
begin
  Shares.Here^.Pages.Add(Start, Count);
  Inc(Total, Count);
end;

function CanSpare(PageCount, Spare: SizeInt): Boolean;
begin
  Result := (Shares.Here^.Pages.Count >= PageCount + Spare) or (FreePageTotal >= PageCount + Spare);
end;

procedure DivideRam;
const
  LeastReserved = 64;
  ReservedPerCore = 32;
  MostReserved = 8 * MiB div PageSize;
var
  Core: Integer;
  Share: SizeInt;
begin
  { Each further core may be in the middle of a burst, or of a refusal. }
  Reserved := LeastReserved + Total div 64 + Min(ReservedPerCore * (CoreTotal - 1), Total div 16);
  if Reserved > MostReserved then
    Reserved := MostReserved;
  if not CanSpare(Reserved, 2 * Reserved) then
    FailForLackOfMemory;
  Share := Shares.Here^.Pages.Count div CoreTotal;
  for Core := 1 to CoreTotal - 1 do
    Shares.Here^.Pages.MoveTo(Shares.OnCore(Core)^.Pages, Share);
end;

{ Runs on the core that gives. Giving half keeps the number of requests small. }
procedure Donate(Argument: Pointer);
const
  { The other core waits meanwhile. }
  MostAtOnce = 64 * MiB div PageSize;
var
  Donation: ^TDonation absolute Argument;
  Count: SizeInt;
  Run: Pointer;
begin
  Donation^.TryAgain := Shares.Here^.Changing;
  if Donation^.TryAgain then
    Exit;
  if Donation^.Contiguous > 1 then
  begin
    Run := Shares.Here^.Pages.TakeRun(Donation^.Contiguous);
    if Run <> nil then
      Donation^.Pages.Add(Run, Donation^.Contiguous);
    Exit;
  end;
  Count := (Shares.Here^.Pages.Count + 1) div 2;
  if Count > MostAtOnce then
    Count := MostAtOnce;
  Shares.Here^.Pages.MoveTo(Donation^.Pages, Count);
end;

procedure AskForPages(Core: Integer; Contiguous: SizeInt);
var
  Donation: TDonation;
begin
  Donation := Default(TDonation);
  Donation.Contiguous := Contiguous;
  repeat
    CallByIpi(TCoreMask(1) shl Core, @Donate, @Donation);
  until not Donation.TryAgain;
  FreePages(Donation.Pages);
end;

function RichestCore: Integer;
var
  Core: Integer;
begin
  Result := CoreIndex;
  for Core := 0 to CoreTotal - 1 do
    if FreePagesOn(Core) > FreePagesOn(Result) then
      Result := Core;
end;

function Replenish: Boolean;
var
  Giver: Integer;
begin
  Giver := RichestCore;
  Result := (Giver <> CoreIndex) and not MachineIsEnding;
  if Result then
    AskForPages(Giver, 1);
end;

function AllocatePage: Pointer;
var
  Own: PShare;
begin
  repeat
    Own := BeginChange;
    Result := Own^.Pages.Take;
    Own^.Changing := False;
  until (Result <> nil) or not Replenish;
end;

procedure FreePage(Page: Pointer);
var
  Own: PShare;
begin
  Own := BeginChange;
  Own^.Pages.Add(Page, 1);
  Own^.Changing := False;
end;

procedure FreePages(var List: TPageList);
var
  Own: PShare;
begin
  Own := BeginChange;
  List.MoveTo(Own^.Pages, List.Count);
  Own^.Changing := False;
end;

function AllocateContiguous(PageCount: SizeInt): Pointer;
var
  Own: PShare;
  Step: Integer;
begin
  for Step := 0 to CoreTotal - 1 do
  begin
    if (Step > 0) and (FreePagesOn((CoreIndex + Step) mod CoreTotal) >= PageCount) then
      AskForPages((CoreIndex + Step) mod CoreTotal, PageCount);
    Own := BeginChange;
    Result := Own^.Pages.TakeRun(PageCount);
    Own^.Changing := False;
    if Result <> nil then
    begin
      FillChar(Result^, PageCount * PageSize, 0);
      Exit;
    end;
  end;
end;

function ReservedPages: SizeInt;
begin
  Result := Reserved;
end;

function CoreIsUrgent: Boolean;
begin
  Result := Shares.Here^.Urgent;
end;

procedure SetCoreUrgent(Value: Boolean);
begin
  Shares.Here^.Urgent := Value;
end;

function PageTotal: SizeInt;
begin
  Result := Total;
end;

function FreePageTotal: SizeInt;
var
  Core: Integer;
begin
  Result := 0;
  for Core := 0 to CoreTotal - 1 do
    Inc(Result, FreePagesOn(Core));
end;

function FreePagesOn(Core: Integer): SizeInt;
begin
  Result := Shares.OnCore(Core)^.Pages.Count;
end;

end.
