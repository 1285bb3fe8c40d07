{ The builder links this unit into every program that needs a shared library. }
unit Rtl.Libc;

{$include anoa.inc}

interface

implementation

end.
