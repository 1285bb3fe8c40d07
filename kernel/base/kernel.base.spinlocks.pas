{ A lock for a few instructions, off the way of a request. Its holder must not yield, and no interrupt may take it. }
unit Kernel.Base.SpinLocks;

{$include kernel.inc}

interface

type
  { All zeroes is free. }
  TSpinLock = record
  strict private
    FTaken: LongInt;
  public
    procedure Acquire;
    function TryAcquire: Boolean;
    procedure Release;
  end;

implementation

{ The architecture supplies it at link time. }
procedure Pause; external name 'anoa_pause';

procedure TSpinLock.Acquire;
begin
  while InterlockedExchange(FTaken, 1) <> 0 do
    while FTaken <> 0 do
      Pause;
end;

function TSpinLock.TryAcquire: Boolean;
begin
  Result := (FTaken = 0) and (InterlockedExchange(FTaken, 1) = 0);
end;

procedure TSpinLock.Release;
begin
  { No barrier: x86 lets no earlier load or store pass a store. }
  FTaken := 0;
end;

end.
