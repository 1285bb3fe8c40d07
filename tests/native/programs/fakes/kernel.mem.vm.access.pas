{ The program's memory for native tests: all of it is good, except for a range that the test may name. }
unit Kernel.Mem.Vm.Access;

{$include kernel.inc}

interface

var
  BadStart, BadEnd: Pointer;

function CopyIn(out Target; Source: Pointer; Count: SizeInt): Boolean;
function CopyOut(Target: Pointer; const Source; Count: SizeInt): Boolean;
function CanCopyIn(Source: Pointer; Count: SizeInt): Boolean;
function CanCopyOut(Target: Pointer; Count: SizeInt): Boolean;

implementation

function CanCopyIn(Source: Pointer; Count: SizeInt): Boolean;
begin
  Result := (Count = 0) or (Count > 0) and ((Source >= BadEnd) or (Source + Count <= BadStart));
end;

function CanCopyOut(Target: Pointer; Count: SizeInt): Boolean;
begin
  Result := CanCopyIn(Target, Count);
end;

function CopyIn(out Target; Source: Pointer; Count: SizeInt): Boolean;
begin
  Result := CanCopyIn(Source, Count);
  if Result then
    Move(Source^, Pointer(@Target)^, Count);
end;

function CopyOut(Target: Pointer; const Source; Count: SizeInt): Boolean;
begin
  Result := CanCopyOut(Target, Count);
  if Result then
    Move(Source, Target^, Count);
end;

end.
