{ Bytes that are the same in each run. }
unit Kernel.Random;

{$include kernel.inc}
{$warn 5024 off}

interface

procedure FillRandom(out Buffer; Count: SizeInt);

implementation

procedure FillRandom(out Buffer; Count: SizeInt);
begin
  FillChar(Pointer(@Buffer)^, Count, 4);
end;

end.
