{ Bytes that arrived ahead of a gap. They are kept as a few runs, each a byte queue, so neither tiny nor
  shuffled segments can cost much memory or time. The runs are also the blocks of our SACK option. }
unit Kernel.Net.Tcp.Reassembly;

{$include kernel.inc}

interface

uses
  Kernel.Net.Buffer.ByteQueues, Kernel.Net.Buffer.Packets, Kernel.Net.Tcp.Segments, Kernel.Net.Tcp.Sequences;

const
  { A segment that would need one more is dropped. }
  MaxOutOfOrderRuns = 24;

type
  { All zeroes is empty. }
  PReassembly = ^TReassembly;
  TReassembly = record
  private type
    TRun = record
      Start: TSequence;
      { Higher for the runs that grew later. }
      Recency: Int64;
      Bytes: TByteQueue;
      function Stop: TSequence;
    end;
  private
    FCount: Integer;
    FArrivals: Int64;
    FRuns: array[0..MaxOutOfOrderRuns] of TRun;
    procedure Remove(Index: Integer);
    procedure AbsorbFollowers(Index: Integer);
  public
    { Takes the chain over. }
    procedure Add(Start: TSequence; Data: PPacket);
    { Moves the bytes that now follow Next to Target, and advances Next. }
    procedure Release(var Next: TSequence; var Target: TByteQueue);
    { The runs that grew last come first (RFC 2018, 4). }
    procedure Describe(var Segment: TSegment);
    procedure Clear;
    function IsEmpty: Boolean;
  end;

implementation

uses
  Kernel.Base.Sizes, Kernel.Net.Buffer.Wire;

function TReassembly.TRun.Stop: TSequence;
begin
  Result := Start + Bytes.Count;
end;

function TReassembly.IsEmpty: Boolean;
begin
  Result := FCount = 0;
end;

procedure TReassembly.Remove(Index: Integer);
begin
  FRuns[Index].Bytes.Clear;
  Dec(FCount);
  if Index < FCount then
    Move(FRuns[Index + 1], FRuns[Index], (FCount - Index) * SizeOf(TRun));
end;

{ Appends what Source, which starts at or before Stop, holds beyond Stop, and returns how much that is. }
function Splice(var Target: TByteQueue; Stop: TSequence; var Source: TByteQueue; Start: TSequence): SizeInt;
begin
  Source.Drop(Min(Stop - Start, Source.Count));
  Result := Source.Count;
  Target.Adopt(Source.Detach);
end;

procedure TReassembly.AbsorbFollowers(Index: Integer);
begin
  while (Index + 1 < FCount) and (FRuns[Index + 1].Start <= FRuns[Index].Stop) do
  begin
    Splice(FRuns[Index].Bytes, FRuns[Index].Stop, FRuns[Index + 1].Bytes, FRuns[Index + 1].Start);
    Remove(Index + 1);
  end;
end;

procedure TReassembly.Add(Start: TSequence; Data: PPacket);
var
  Index: Integer;
begin
  Index := FCount;
  while (Index > 0) and (FRuns[Index - 1].Start > Start) do
    Dec(Index);
  if Index < FCount then
    Move(FRuns[Index], FRuns[Index + 1], (FCount - Index) * SizeOf(TRun));
  Inc(FCount);
  FRuns[Index] := Default(TRun);
  FRuns[Index].Start := Start;
  FRuns[Index].Bytes.Adopt(Data);
  if (Index > 0) and (FRuns[Index - 1].Stop >= Start) then
    Dec(Index);
  Inc(FArrivals);
  FRuns[Index].Recency := FArrivals;
  AbsorbFollowers(Index);
  if FCount > MaxOutOfOrderRuns then
    Remove(Index);
end;

procedure TReassembly.Release(var Next: TSequence; var Target: TByteQueue);
begin
  while (FCount > 0) and (FRuns[0].Start <= Next) do
  begin
    Next := Next + Splice(Target, Next, FRuns[0].Bytes, FRuns[0].Start);
    Remove(0);
  end;
end;

procedure TReassembly.Describe(var Segment: TSegment);
var
  Block, Index, Latest: Integer;
  Ceiling: Int64;
begin
  Include(Segment.Options, HasSackBlocks);
  Segment.SackCount := Min(FCount, MaxSackBlocks);
  Ceiling := High(Ceiling);
  for Block := 0 to Segment.SackCount - 1 do
  begin
    Latest := -1;
    for Index := 0 to FCount - 1 do
      if (FRuns[Index].Recency < Ceiling) and ((Latest < 0) or (FRuns[Index].Recency > FRuns[Latest].Recency)) then
        Latest := Index;
    Segment.Sacks[Block].Start := FRuns[Latest].Start;
    Segment.Sacks[Block].Stop := FRuns[Latest].Stop;
    Ceiling := FRuns[Latest].Recency;
  end;
end;

procedure TReassembly.Clear;
begin
  while FCount > 0 do
    Remove(FCount - 1);
end;

end.
