{ A ring that carries frames from any core to one, without a lock. A batch costs its sender one
  compare-and-swap, and its receiver none. }
unit Kernel.Net.PerCore.Rings;

{$include kernel.inc}

interface

uses
  Kernel.Net.Buffer.Packets;

type
  TFrameRing = record
  private type
    { Senders write one and the receiver the other, so each has a cache line to itself. }
    TPosition = record
      Before: array[1..56] of Byte;
      Value: Int64;
      After: array[1..56] of Byte;
    end;
  private
    FClaimed, FTaken: TPosition;
    { A slot is nil until its sender has filled it. }
    FSlots: ^PPacket;
    FMask: Int64;
  public
    { Size is a power of two. False if there is no memory. }
    function Init(Size: SizeInt): Boolean;
    { Takes frames off the front of the list while there is room. A frame may hold 17 pages, so a backlog also
      stops growing when memory is nearly gone. }
    procedure Put(var Frames: TPacketList);
    { To other cores than the receiving one, only a hint. }
    function HasFrames: Boolean; inline;
    { For the receiving core alone. }
    procedure Take(var Frames: TPacketList; Limit: SizeInt);
  end;

implementation

uses
  Kernel.Base.Sizes, Kernel.Mem.Pressure, Kernel.Net.Buffer.Wire, Kernel.Net.Limits;

function TFrameRing.Init(Size: SizeInt): Boolean;
begin
  FSlots := AllocateTable(Size * SizeOf(PPacket));
  FMask := Size - 1;
  Result := FSlots <> nil;
end;

function TFrameRing.HasFrames: Boolean;
begin
  Result := FSlots[FTaken.Value and FMask] <> nil;
end;

{ No barrier is needed here or in Take: x86 keeps stores in order, so a frame is written before its slot is
  filled, and a slot is emptied before FTaken offers it again. }
procedure TFrameRing.Put(var Frames: TPacketList);
var
  First, Count, Position: Int64;
begin
  if not MayClaim(ForKernel) and HasFrames then
    Exit;
  repeat
    First := FClaimed.Value;
    Count := Min(Frames.Count, FTaken.Value + FMask + 1 - First);
  until (Count <= 0) or (InterlockedCompareExchange64(FClaimed.Value, First + Count, First) = First);
  for Position := First to First + Count - 1 do
    FSlots[Position and FMask] := Frames.Take;
end;

procedure TFrameRing.Take(var Frames: TPacketList; Limit: SizeInt);
var
  Position: Int64;
  Frame: PPacket;
begin
  Position := FTaken.Value;
  while Position < FTaken.Value + Limit do
  begin
    Frame := FSlots[Position and FMask];
    if Frame = nil then
      Break;
    FSlots[Position and FMask] := nil;
    Frames.Add(Frame);
    Inc(Position);
  end;
  FTaken.Value := Position;
end;

end.
