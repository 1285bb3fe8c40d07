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
{ Time to take on no new work. }
function MemoryIsShort: Boolean;

function PageTotal: SizeInt;
function FreePageTotal: SizeInt;
function FreePagesOn(Core: Integer): SizeInt;
{ For set-up that cannot go on. }
procedure FailForLackOfMemory; noreturn;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Arch.Layout, Kernel.Console, Kernel.Cores, Kernel.Faults, Kernel.Shutdown,
  Kernel.UrgentCalls;

type
  { It lies on the stack of the core that asks. }
  TDonation = record
    Contiguous: SizeInt;
    Pages: TPageList;
  end;

var
  { Interrupts take pages from these lists too, so they are only changed with interrupts disabled. }
  Free: specialize TCoreLocal<TPageList>;
  Total, Reserved: SizeInt;

procedure SetUpPages;
begin
  Free.Reserve;
end;

procedure AddPages(Start: Pointer; Count: SizeInt);
begin
  Free.Here^.Add(Start, Count);
  Inc(Total, Count);
end;

procedure DivideRam;
const
  LeastReserved = 64;
  MostReserved = 8 * MiB div PageSize;
var
  Core: Integer;
  Share: SizeInt;
begin
  Reserved := LeastReserved + Total div 64;
  if Reserved > MostReserved then
    Reserved := MostReserved;
  if not CanSpare(Reserved, 2 * Reserved) then
    FailForLackOfMemory;
  Share := Free.Here^.Count div CoreTotal;
  for Core := 1 to CoreTotal - 1 do
    Free.Here^.MoveTo(Free.OnCore(Core)^, Share);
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
  if Donation^.Contiguous > 1 then
  begin
    Run := Free.Here^.TakeRun(Donation^.Contiguous);
    if Run <> nil then
      Donation^.Pages.Add(Run, Donation^.Contiguous);
    Exit;
  end;
  Count := (Free.Here^.Count + 1) div 2;
  if Count > MostAtOnce then
    Count := MostAtOnce;
  Free.Here^.MoveTo(Donation^.Pages, Count);
end;

procedure AskForPages(Core: Integer; Contiguous: SizeInt);
var
  Donation: TDonation;
begin
  Donation := Default(TDonation);
  Donation.Contiguous := Contiguous;
  CallUrgently(TCoreMask(1) shl Core, @Donate, @Donation);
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

function AllocatePage: Pointer;
var
  WereEnabled: Boolean;
  Giver: Integer;
begin
  WereEnabled := DisableInterrupts;
  Result := Free.Here^.Take;
  while (Result = nil) and not MachineIsEnding do
  begin
    Giver := RichestCore;
    if Giver = CoreIndex then
      Break;
    AskForPages(Giver, 1);
    Result := Free.Here^.Take;
  end;
  RestoreInterrupts(WereEnabled);
end;

procedure FreePage(Page: Pointer);
var
  WereEnabled: Boolean;
begin
  WereEnabled := DisableInterrupts;
  Free.Here^.Add(Page, 1);
  RestoreInterrupts(WereEnabled);
end;

procedure FreePages(var List: TPageList);
var
  WereEnabled: Boolean;
begin
  WereEnabled := DisableInterrupts;
  List.MoveTo(Free.Here^, List.Count);
  RestoreInterrupts(WereEnabled);
end;

function AllocateContiguous(PageCount: SizeInt): Pointer;
var
  WereEnabled: Boolean;
  Core: Integer;
begin
  WereEnabled := DisableInterrupts;
  Result := Free.Here^.TakeRun(PageCount);
  for Core := 0 to CoreTotal - 1 do
    if (Result = nil) and (Core <> CoreIndex) and (FreePagesOn(Core) >= PageCount) then
    begin
      AskForPages(Core, PageCount);
      Result := Free.Here^.TakeRun(PageCount);
    end;
  RestoreInterrupts(WereEnabled);
  if Result <> nil then
    FillChar(Result^, PageCount * PageSize, 0);
end;

function CanSpare(PageCount, Spare: SizeInt): Boolean;
begin
  Result := (Free.Here^.Count >= PageCount + Spare) or (FreePageTotal >= PageCount + Spare);
end;

function ReservedPages: SizeInt;
begin
  Result := Reserved;
end;

function MemoryIsShort: Boolean;
begin
  Result := not CanSpare(Reserved, Reserved);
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
  Result := Free.OnCore(Core)^.Count;
end;

procedure FailForLackOfMemory;
begin
  Log(['too little memory to start: the image leaves ', Total * PageSize div KiB, ' KiB']);
  ExitMachine(OutOfMemoryCode);
end;

end.
