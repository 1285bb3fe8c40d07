{ Stands in for the stock unit, which needs libc. It has nothing to do: strings are always UTF-8. }
unit cwstring;

{$include anoa.inc}

interface

procedure SetCWidestringManager;

implementation

procedure SetCWidestringManager;
begin
end;

end.
