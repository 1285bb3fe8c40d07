{ Makes malloc a good neighbour of Pascal's heap and the network's buffers, which live on the same few pages. }
unit Rtl.Libc.Heap;

{$include anoa.inc}

interface

{ Before malloc has a second thread. }
procedure LimitArenas;
procedure TrimUnderPressure;

implementation

uses
  Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Mem.Pages, Kernel.Mem.Vm.Overcommit, Kernel.Sched.Reclaim,
  Kernel.Sched.Threads, Kernel.Sched.Waiting, Rtl.Libc.Imports, Rtl.Threads;

var
  { On the first core. }
  Trimmer: TWaitQueue;

{ Only one thread runs on a core, and what lies free in one arena is lost to the others. }
procedure LimitArenas;
const
  M_TRIM_THRESHOLD = -1;
  M_MMAP_THRESHOLD = -3;
  M_ARENA_MAX = -8;
var
  Threshold: SizeInt;
begin
  { Left alone, these grow with the largest block, to 64 and 32 MiB. Not even malloc_trim takes an arena's free end. }
  Threshold := Min(PageTotal * PageSize div (128 * CoreTotal), 16 * MiB);
  mallopt(M_MMAP_THRESHOLD, Max(Threshold, 128 * KiB));
  mallopt(M_TRIM_THRESHOLD, 2 * Max(Threshold, 128 * KiB));
  mallopt(M_ARENA_MAX, 2 * CoreTotal - 1);
end;

{ A thread, since malloc has locks. }
procedure Trim(Unused: Pointer);
begin
  { Gets a thread block while there is memory. malloc_trim would first touch it with an arena's lock in hand. }
  pthread_self;
  repeat
    BeginLending;
    malloc_trim(0);
    EndLending;
    Trimmer.Wait;
  until False;
end;

procedure Reclaim;
begin
  if (CoreIndex = 0) and ShortageGoesOn then
    Trimmer.WakeOne;
end;

procedure TrimUnderPressure;
begin
  if not StartProgramThread(0, @Trim, nil, 'malloc_trim') then
    FailForLackOfMemory;
  YieldThread;
  AddReclaimer(@Reclaim);
end;

end.
