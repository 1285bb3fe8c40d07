{ A clock that moves on whenever it is read, so that any timeout comes soon. }
unit Kernel.Arch.Clock;

{$include kernel.inc}
{$warn 5024 off}

interface

uses
  Kernel.Base.Time;

function MonotonicNow: TInstant;

implementation

var
  Now: TInstant;

function MonotonicNow: TInstant;
begin
  Inc(Now, Millisecond);
  Result := Now;
end;

end.
