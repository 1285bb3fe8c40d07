{ Stands in for the stock unit, which needs libc. It has nothing to do: threads are always there. }
unit cthreads;

{$include anoa.inc}

interface

procedure SetCThreadManager;

implementation

procedure SetCThreadManager;
begin
end;

end.
