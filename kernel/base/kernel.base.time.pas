{ How the kernel counts time. Logic takes the time as an argument; only Kernel.Arch.Clock reads it. }
unit Kernel.Base.Time;

{$include kernel.inc}

interface

type
  { Nanoseconds since boot. }
  TInstant = Int64;
  { Nanoseconds. }
  TDuration = Int64;

const
  Microsecond = TDuration(1000);
  Millisecond = 1000 * Microsecond;
  Second = 1000 * Millisecond;
  Never = High(TInstant);

implementation

end.
