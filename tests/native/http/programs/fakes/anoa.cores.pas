{ Anoa.Cores for a Linux program with one thread. }
unit Anoa.Cores;

{$include anoa.inc}

interface

procedure Yield;

implementation

procedure Yield;
begin
end;

end.
