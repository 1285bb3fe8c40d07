{ A process for native tests: it counts what it is charged, and has no limit. }
unit Kernel.Process;

{$include kernel.inc}

interface

var
  Stored: SizeInt;

function MayStore: Boolean;
procedure ChargeStorage(Bytes: SizeInt);
procedure RefundStorage(Bytes: SizeInt);

implementation

function MayStore: Boolean;
begin
  Result := True;
end;

procedure ChargeStorage(Bytes: SizeInt);
begin
  Inc(Stored, Bytes);
end;

procedure RefundStorage(Bytes: SizeInt);
begin
  Dec(Stored, Bytes);
end;

end.
