{ A counting semaphore for the threads of one core, first come first served. It lies in the program's memory. }
unit Rtl.Semaphores;

{$include anoa.inc}

interface

uses
  Kernel.Sched.Waiting;

type
  { All zeroes has no holder. }
  TSemaphore = record
  strict private
    FHeld: Integer;
    { A sandbox must leave its copy of this alone: the waiters in it are the main process's threads. }
    FWaiters: TWaitQueue;
  public
    { Waits while Limit others hold it. }
    procedure Acquire(Limit: Integer);
    procedure Release;
    property Held: Integer read FHeld;
  end;

implementation

uses
  Kernel.Base.Time, Kernel.Process, Kernel.Sched.Threads;

procedure TSemaphore.Acquire(Limit: Integer);
begin
  if FHeld < Limit then
  begin
    Inc(FHeld);
    Exit;
  end;
  { A sandbox has no other thread, so only its time limit ends the wait. }
  if InSandbox then
    SleepUntil(Never)
  else
    FWaiters.Wait;
  LeaveKernel;
end;

{ The place passes straight to the first in line, so nobody is overtaken. }
procedure TSemaphore.Release;
begin
  if InSandbox or not FWaiters.WakeOne then
    Dec(FHeld);
end;

end.
