{ The kernel's data structures against simple models, with a fixed seed. }
program Structures;

uses
  SysUtils, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Mem.PageLists, Kernel.Mem.Slabs,
  Kernel.Random.ChaCha, Kernel.Sched.Timers;

var
  Timers: array[0..199] of TTimer;
  Due: array[0..199] of TInstant;
  LastFired: TInstant;

procedure Fire(Context: Pointer);
var
  Deadline: ^TInstant absolute Context;
begin
  Assert((Deadline^ <> Never) and (Deadline^ >= LastFired), 'only running timers fire, earliest first');
  LastFired := Deadline^;
  Deadline^ := Never;
end;

procedure TimersFireInOrder;
var
  Queue: TTimerQueue;
  Round, Index: Integer;
  Now: TInstant = 0;
  Earliest: TInstant;
begin
  Queue := Default(TTimerQueue);
  for Index := 0 to High(Timers) do
  begin
    Timers[Index].Handler := @Fire;
    Timers[Index].Context := @Due[Index];
    Due[Index] := Never;
  end;
  for Round := 1 to 50000 do
  begin
    Index := Random(Length(Timers));
    Due[Index] := Now + Random(2000);
    if Odd(Round) then
      Queue.Start(Timers[Index], Due[Index])
    else
      Queue.StartLazily(Timers[Index], Due[Index]);
    Index := Random(Length(Timers));
    Due[Index] := Never;
    Queue.Cancel(Timers[Index]);
    Inc(Now, Random(8));
    Queue.RunDue(Now);
    Earliest := Never;
    for Index := 0 to High(Timers) do
    begin
      Assert(Timers[Index].Running = (Due[Index] <> Never));
      if Due[Index] < Earliest then
        Earliest := Due[Index];
    end;
    Assert((Queue.NextDeadline > Now) and (Queue.NextDeadline <= Earliest));
    if Round mod 8 = 0 then
    begin
      Queue.Settle;
      Assert(Queue.NextDeadline = Earliest);
    end;
  end;
end;

procedure PagesAreGivenOutOnce;
const
  Count = 300;
var
  Memory, Run: PByte;
  Lists: array[0..1] of TPageList;
  Taken: array[0..Count - 1] of Boolean;
  Round, Side, Page, Size, TakenCount: Integer;
begin
  Memory := AllocMem(Count * PageSize);
  FillChar(Pointer(@Lists)^, SizeOf(Lists), 0);
  FillChar(Pointer(@Taken)^, SizeOf(Taken), 0);
  TakenCount := 0;
  Lists[0].Add(Memory, Count);
  for Round := 1 to 50000 do
  begin
    Side := Random(2);
    Size := 1 + Random(3);
    if Size = 1 then
      Run := Lists[Side].Take
    else
      Run := Lists[Side].TakeRun(Size);
    Assert((Run <> nil) or (Size > 1) or (Lists[Side].Count = 0));
    if Run <> nil then
      for Page := (Run - Memory) div PageSize to (Run - Memory) div PageSize + Size - 1 do
      begin
        Assert(not Taken[Page]);
        Taken[Page] := True;
        Inc(TakenCount);
        FillChar(Memory[Page * PageSize], 64, $FF);
      end;
    Size := Random(Count - 4);
    for Page := Size to Size + Random(5) do
      if Taken[Page] then
      begin
        Lists[Side].Add(Memory + Page * PageSize, 1);
        Taken[Page] := False;
        Dec(TakenCount);
      end;
    Lists[Side].MoveTo(Lists[1 - Side], Random(4));
    Assert(Lists[0].Count + Lists[1].Count + TakenCount = Count);
  end;
  for Page := 0 to Count - 1 do
    for Size := 0 to 2 do
      Assert(Taken[Page] or (PInt64(Memory + Page * PageSize)[Size] = -1)
        or not Odd(PInt64(Memory + Page * PageSize)[Size]), 'no word of a run looks like a present table entry');
end;

procedure SizesGetTheSmallestClassThatFits;
var
  Size: Integer;
begin
  for Size := 1 to LargestSmallBlock do
  begin
    Assert((BlockSizeOf(SizeClassOf(Size)) >= Size) and (BlockSizeOf(SizeClassOf(Size)) mod BlockAlignment = 0));
    Assert((SizeClassOf(Size) = 0) or (BlockSizeOf(SizeClassOf(Size) - 1) < Size));
  end;
end;

{ The test vector of RFC 8439, 2.3.2. }
procedure ChaChaMatchesItsSpecification;
var
  Key: TChaChaKey;
  Block: TChaChaBlock;
  Index: Integer;
begin
  for Index := 0 to 31 do
    PByte(@Key)[Index] := Index;
  MakeChaChaBlock(Key, $0900000000000001, $4A000000, Block);
  Assert((Block[0] = $E4E7F110) and (Block[7] = $4E6CD4C3) and (Block[15] = $4E3C50A2));
end;

begin
  RandSeed := 1;
  TimersFireInOrder;
  PagesAreGivenOutOnce;
  SizesGetTheSmallestClassThatFits;
  ChaChaMatchesItsSpecification;
  WriteLn('finished');
end.
