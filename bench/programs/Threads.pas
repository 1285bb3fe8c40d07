{ What threads cost, in nanoseconds, on two cores. The same source runs on Anoa and on Linux, where
  linux/anoa.cores.pas gives Anoa.Cores by pinned threads. }
program Threads;

{$mode objfpc}{$H+}

uses
  cthreads, Linux, UnixType, Anoa.Cores;

type
  TRepeated = procedure(Count: Integer);

var
  Numbers: specialize TChannel<Integer>;

function Nanoseconds: Int64;
var
  Time: TTimeSpec;
begin
  clock_gettime(CLOCK_MONOTONIC, @Time);
  Result := Time.tv_sec * 1000000000 + Time.tv_nsec;
end;

procedure Measure(const Name: string; Repeated: TRepeated);
const
  LongEnough = 200 * 1000 * 1000;
var
  Count: Integer = 8;
  Taken: Int64;
begin
  repeat
    Count := 2 * Count;
    Taken := Nanoseconds;
    Repeated(Count);
    Taken := Nanoseconds - Taken;
  until (Taken > LongEnough) and (Count > 64);
  WriteLn(Name, ' ', Taken / Count:0:1);
end;

procedure YieldOften(Count: Pointer);
var
  Round: Integer;
begin
  for Round := 1 to PtrUInt(Count) do
    Yield;
end;

procedure Switch(Count: Integer);
var
  Partner: TTask;
begin
  Partner := Spawn(0, @YieldOften, Pointer(PtrUInt(Count div 2)));
  YieldOften(Pointer(PtrUInt(Count div 2)));
  Partner.Join;
end;

procedure Nothing(Unused: Pointer);
begin
end;

procedure SpawnAndJoin(Core, Count: Integer);
var
  Round: Integer;
begin
  for Round := 1 to Count do
    Spawn(Core, @Nothing).Join;
end;

procedure SpawnLocally(Count: Integer);
begin
  SpawnAndJoin(0, Count);
end;

procedure SpawnRemotely(Count: Integer);
begin
  SpawnAndJoin(1, Count);
end;

procedure SendNumbers(Count: Pointer);
var
  Number: Integer;
begin
  for Number := 1 to PtrUInt(Count) do
    Numbers.Send(Number);
end;

procedure PassMessages(Count: Integer);
var
  Sender: TTask;
  Number: Integer = 0;
begin
  Sender := Spawn(1, @SendNumbers, Pointer(PtrUInt(Count)));
  while Number < Count do
    Numbers.Receive(Number);
  Sender.Join;
end;

procedure AllocateAndFree(Count: Integer);
var
  Blocks: array[0..63] of Pointer;
  Round: Integer;
begin
  FillChar(Pointer(@Blocks)^, SizeOf(Blocks), 0);
  for Round := 1 to Count do
  begin
    FreeMem(Blocks[Round and 63]);
    Blocks[Round and 63] := GetMem(16 + Round * 37 and 255);
  end;
  for Round := 0 to High(Blocks) do
    FreeMem(Blocks[Round]);
end;

begin
  Numbers := specialize TChannel<Integer>.Create(256);
  Measure('switch', @Switch);
  Measure('local-spawn', @SpawnLocally);
  Measure('remote-spawn', @SpawnRemotely);
  Measure('channel', @PassMessages);
  Measure('allocation', @AllocateAndFree);
end.
