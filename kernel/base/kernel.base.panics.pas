{ Lets the lowest units give up. Reporting needs those very units, so the linker makes this connection, to
  Kernel.Boot.Panics, and no unit uses another in a circle. }
unit Kernel.Base.Panics;

{$include kernel.inc}

interface

procedure Panic(const Parts: array of const); noreturn; external name 'anoa_panic';

implementation

end.
