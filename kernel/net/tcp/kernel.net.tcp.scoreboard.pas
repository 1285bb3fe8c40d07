{ What the peer has acknowledged selectively (RFC 2018): a few ranges in order, with gaps between them. }
unit Kernel.Net.Tcp.Scoreboard;

{$include kernel.inc}

interface

uses
  Kernel.Net.Tcp.Sequences;

const
  { With more, the highest is forgotten; at worst it is sent again. }
  MaxSackedRanges = 8;

type
  { All zeroes is empty. }
  TScoreboard = record
  private
    FCount: Integer;
    FRanges: array[0..MaxSackedRanges - 1] of TSequenceRange;
    procedure Replace(First, Count: Integer; const Ranges: array of TSequenceRange);
  public
    procedure Add(Range: TSequenceRange);
    procedure ForgetBelow(Edge: TSequence);
    procedure Clear; inline;
    function IsEmpty: Boolean; inline;
    { The board must not be empty. }
    function Highest: TSequence;
    { How many bytes from Start up to Stop the peer has not reported. }
    function MissingBetween(Start, Stop: TSequence): SizeInt;
    { The first run of such bytes; there is none if its start is not below its stop. }
    function FirstGap(Start, Stop: TSequence): TSequenceRange;
  end;

implementation

uses
  Kernel.Base.Sizes, Kernel.Net.Buffer.Wire;

procedure TScoreboard.Clear;
begin
  FCount := 0;
end;

function TScoreboard.IsEmpty: Boolean;
begin
  Result := FCount = 0;
end;

function TScoreboard.Highest: TSequence;
begin
  Result := FRanges[FCount - 1].Stop;
end;

procedure TScoreboard.Replace(First, Count: Integer; const Ranges: array of TSequenceRange);
var
  Kept: Integer;
begin
  Kept := Min(FCount - First - Count, MaxSackedRanges - First - Length(Ranges));
  if Kept > 0 then
    Move(FRanges[First + Count], FRanges[First + Length(Ranges)], Kept * SizeOf(TSequenceRange));
  if Length(Ranges) > 0 then
    FRanges[First] := Ranges[0];
  FCount := First + Length(Ranges) + Kept;
end;

procedure TScoreboard.Add(Range: TSequenceRange);
var
  First, After: Integer;
begin
  First := 0;
  while (First < FCount) and (FRanges[First].Stop < Range.Start) do
    Inc(First);
  After := First;
  while (After < FCount) and (FRanges[After].Start <= Range.Stop) do
  begin
    if FRanges[After].Start < Range.Start then
      Range.Start := FRanges[After].Start;
    if FRanges[After].Stop > Range.Stop then
      Range.Stop := FRanges[After].Stop;
    Inc(After);
  end;
  if First < MaxSackedRanges then
    Replace(First, After - First, [Range]);
end;

{ A range that the edge has reached goes as a whole: a peer that still had the rest would have acknowledged it. }
procedure TScoreboard.ForgetBelow(Edge: TSequence);
var
  Passed: Integer;
begin
  Passed := 0;
  while (Passed < FCount) and (FRanges[Passed].Start <= Edge) do
    Inc(Passed);
  Replace(0, Passed, []);
end;

function TScoreboard.MissingBetween(Start, Stop: TSequence): SizeInt;
var
  Index: Integer;
  Overlap: SizeInt;
begin
  Result := Stop - Start;
  for Index := 0 to FCount - 1 do
  begin
    Overlap := Min(FRanges[Index].Stop - Start, Stop - Start) - Max(FRanges[Index].Start - Start, 0);
    Dec(Result, Max(Overlap, 0));
  end;
end;

function TScoreboard.FirstGap(Start, Stop: TSequence): TSequenceRange;
var
  Index: Integer;
begin
  Result.Start := Start;
  Result.Stop := Stop;
  for Index := 0 to FCount - 1 do
    if FRanges[Index].Start > Result.Start then
    begin
      if FRanges[Index].Start < Stop then
        Result.Stop := FRanges[Index].Start;
      Exit;
    end
    else if FRanges[Index].Stop > Result.Start then
      Result.Start := FRanges[Index].Stop;
end;

end.
