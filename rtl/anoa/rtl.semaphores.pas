{ A counting semaphore for the threads of one core, first come first served. It lies in the program's memory. }
unit Rtl.Semaphores;

{$include anoa.inc}

interface

type
  { All zeroes has no holder. }
  TSemaphore = record
  strict private
    FHeld: Integer;
    { How many wait, and the futex that they wait on. }
    FWaiting: LongInt;
  public
    { Waits while Limit others hold it. }
    procedure Acquire(Limit: Integer);
    procedure Release;
    property Held: Integer read FHeld;
    property Waiting: LongInt read FWaiting;
  end;

implementation

uses
  Kernel.Process, Kernel.Sched.Waiting;

procedure TSemaphore.Acquire(Limit: Integer);
begin
  if FHeld < Limit then
  begin
    Inc(FHeld);
    Exit;
  end;
  Inc(FWaiting);
  FutexWait(FWaiting, FWaiting);
  Dec(FWaiting);
  LeaveKernel;
end;

{ The place passes straight to the first in line, so nobody is overtaken. }
procedure TSemaphore.Release;
begin
  if (FWaiting = 0) or (FutexWake(FWaiting, 1) = 0) then
    Dec(FHeld);
end;

end.
