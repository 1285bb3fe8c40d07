{ The page allocator for native tests: it counts, poisons, and fails on demand. A page is followed by an
  inaccessible one, so reading past a buffer is a crash. }
unit Kernel.Mem.Pages;

{$include kernel.inc}

interface

var
  PagesInUse: SizeInt;
  { AllocatePage fails beyond this; memory is short in the last eighth. }
  PageLimit: SizeInt = 16384;
  { If not zero, one allocation in so many fails at random. }
  PageFailureOdds: Integer;
  CoreIsUrgent: Boolean;

function AllocatePage: Pointer;
procedure FreePage(Page: Pointer);
function AllocateContiguous(PageCount: SizeInt): Pointer;
function CanSpare(PageCount, Spare: SizeInt): Boolean;
function ReservedPages: SizeInt;
function FreePageTotal: SizeInt;
function PageTotal: SizeInt;
procedure FailForLackOfMemory;

implementation

uses
  BaseUnix;

const
  PageSize = 4096;
  Poison = QWord($DEADDEADDEADDEAD);

var
  FreePages: PPointer;

function MapPages(PageCount: SizeInt): Pointer;
begin
  Result := FpMmap(nil, (PageCount + 1) * PageSize, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0);
  if Result = MAP_FAILED then
    RunError(203);
  FpMprotect(Result + PageCount * PageSize, PageSize, PROT_NONE);
end;

function AllocatePage: Pointer;
begin
  if (PagesInUse >= PageLimit) or ((PageFailureOdds > 0) and (Random(PageFailureOdds) = 0)) then
    Exit(nil);
  Inc(PagesInUse);
  if FreePages = nil then
    Exit(MapPages(1));
  Result := FreePages;
  FreePages := FreePages^;
  PQWord(Result)[1] := not Poison;
end;

procedure FreePage(Page: Pointer);
begin
  if PQWord(Page)[1] = Poison then
    RunError(204);
  FillQWord(Page^, PageSize div SizeOf(QWord), Poison);
  PPointer(Page)^ := FreePages;
  FreePages := Page;
  Dec(PagesInUse);
end;

function AllocateContiguous(PageCount: SizeInt): Pointer;
begin
  Result := MapPages(PageCount);
end;

function CanSpare(PageCount, Spare: SizeInt): Boolean;
begin
  Result := FreePageTotal >= PageCount + Spare;
end;

function ReservedPages: SizeInt;
begin
  Result := PageLimit div 16;
end;

function FreePageTotal: SizeInt;
begin
  Result := PageLimit - PagesInUse;
end;

function PageTotal: SizeInt;
begin
  Result := PageLimit;
end;

procedure FailForLackOfMemory;
begin
  RunError(203);
end;

end.
