{ Frames from several threads pass a small ring exactly once, and each sender's in order. }
program Net_Rings;

{$include anoa.inc}

uses
  cthreads, Kernel.Mem.Pages, Kernel.Net.Buffer.Packets, Kernel.Net.PerCore.Rings;

const
  Senders = 3;
  FramesEach = 100000;

var
  Ring: TFrameRing;
  Frames: array[0..Senders - 1, 0..FramesEach - 1] of TPacket;

function Send(Sender: Pointer): PtrInt;
var
  Batch: TPacketList;
  Index: Integer;
begin
  Batch := Default(TPacketList);
  for Index := 0 to FramesEach - 1 do
  begin
    Frames[PtrUInt(Sender), Index].Tag := PtrUInt(Sender);
    Batch.Add(@Frames[PtrUInt(Sender), Index]);
    while (Batch.Count > Index mod 7) or ((Batch.Count > 0) and (Index = FramesEach - 1)) do
    begin
      Ring.Put(Batch);
      if Batch.Count > 0 then
        ThreadSwitch;
    end;
  end;
  Result := 0;
end;

procedure ReceiveAll;
var
  Expected: array[0..Senders - 1] of Integer = (0, 0, 0);
  Batch: TPacketList;
  Frame: PPacket;
  Count: Integer;
begin
  Batch := Default(TPacketList);
  for Count := 1 to Senders * FramesEach do
  begin
    while Batch.Count = 0 do
      if Ring.HasFrames then
        Ring.Take(Batch, 1 + Count mod 100)
      else
        ThreadSwitch;
    Frame := Batch.Take;
    if Frame <> @Frames[Frame^.Tag, Expected[Frame^.Tag]] then
      Halt(1);
    Inc(Expected[Frame^.Tag]);
  end;
end;

procedure CheckThatNoBacklogTakesTheLastPages;
var
  Batch: TPacketList;
  Index: Integer;
begin
  Batch := Default(TPacketList);
  PagesInUse := PageLimit - 1;
  for Index := 0 to 2 do
  begin
    Batch.Add(@Frames[0, Index]);
    Ring.Put(Batch);
  end;
  if Batch.Count <> 2 then
    Halt(2);
  Ring.Take(Batch, 1);
  PagesInUse := 0;
end;

var
  Sender: PtrUInt;
begin
  Ring.Init(512);
  CheckThatNoBacklogTakesTheLastPages;
  for Sender := 0 to Senders - 1 do
    BeginThread(@Send, Pointer(Sender));
  ReceiveAll;
  if not Ring.HasFrames then
    WriteLn('finished');
end.
