{ A set of free pages, kept as runs of neighbours. A run's record lies in its first page, so the list costs
  no memory, and pages that were never used stay untouched: the host need not back them. }
unit Kernel.Mem.PageLists;

{$include kernel.inc}

interface

type
  { All zeroes is an empty list. }
  TPageList = record
  strict private type
    PRun = ^TRun;
    { It may lie in a page table that processors still remember, and may mark as accessed. So every word of it is
      even, and reads there as an absent entry: hence a size in bytes. }
    TRun = record
      Start: PByte;
      Size: SizeInt;
      Next: PRun;
    end;
  strict private
    FNewest: TRun;
    FCount: SizeInt;
    function TakeFrom(var Run: TRun; Pages: SizeInt): Pointer; inline;
    function TakeNewest(Pages: SizeInt): Pointer; inline;
  public
    procedure Add(Start: Pointer; Pages: SizeInt);
    { The page that was freed last, which is the likeliest to be cached; nil if there is none. }
    function Take: Pointer;
    { Neighbouring pages; nil if no run is long enough. }
    function TakeRun(Pages: SizeInt): Pointer;
    { Moves that many pages, or all there are. }
    procedure MoveTo(var Other: TPageList; Pages: SizeInt);
    property Count: SizeInt read FCount;
  end;

implementation

uses
  Kernel.Base.Sizes;

procedure TPageList.Add(Start: Pointer; Pages: SizeInt);
begin
  if (FCount > 0) and (Start + Pages * PageSize = FNewest.Start) then
    FNewest.Start := Start
  else if (FCount = 0) or (Start <> FNewest.Start + FNewest.Size) then
  begin
    if FCount > 0 then
    begin
      PRun(FNewest.Start)^ := FNewest;
      FNewest.Next := PRun(FNewest.Start);
    end;
    FNewest.Start := Start;
    FNewest.Size := 0;
  end;
  Inc(FNewest.Size, Pages * PageSize);
  Inc(FCount, Pages);
end;

{ From the run's end, so that its record stays where it is. }
function TPageList.TakeFrom(var Run: TRun; Pages: SizeInt): Pointer;
begin
  Dec(FCount, Pages);
  Dec(Run.Size, Pages * PageSize);
  Result := Run.Start + Run.Size;
  if (FNewest.Size = 0) and (FNewest.Next <> nil) then
    FNewest := FNewest.Next^;
end;

{ From the start, so that the pages in use lie close to the image and the host backs few large pages. }
function TPageList.TakeNewest(Pages: SizeInt): Pointer;
begin
  Result := FNewest.Start;
  Inc(FNewest.Start, Pages * PageSize);
  TakeFrom(FNewest, Pages);
end;

function TPageList.Take: Pointer;
begin
  if FCount = 0 then
    Result := nil
  else
    Result := TakeNewest(1);
end;

function TPageList.TakeRun(Pages: SizeInt): Pointer;
var
  Before, Run: PRun;
begin
  Before := nil;
  Run := @FNewest;
  while (Run <> nil) and (Run^.Size < Pages * PageSize) do
  begin
    Before := Run;
    Run := Run^.Next;
  end;
  if Run = nil then
    Exit(nil);
  if Before = nil then
    Exit(TakeNewest(Pages));
  if Run^.Size = Pages * PageSize then
    Before^.Next := Run^.Next;
  Result := TakeFrom(Run^, Pages);
end;

procedure TPageList.MoveTo(var Other: TPageList; Pages: SizeInt);
var
  Piece: SizeInt;
begin
  while (Pages > 0) and (FCount > 0) do
  begin
    Piece := PagesFor(FNewest.Size);
    if Piece > Pages then
      Piece := Pages;
    Other.Add(TakeFrom(FNewest, Piece), Piece);
    Dec(Pages, Piece);
  end;
end;

end.
