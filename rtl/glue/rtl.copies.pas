{ What a fresh copy of the program does first, so that no two copies draw the same random numbers. }
unit Rtl.Copies;

{$include anoa.inc}

interface

procedure AddCopyHook(Hook: TProcedure);
{ In the copy. }
procedure RunCopyHooks;

implementation

uses
  Kernel.Random;

var
  Hooks: array of TProcedure;

procedure AddCopyHook(Hook: TProcedure);
begin
  SetLength(Hooks, Length(Hooks) + 1);
  Hooks[High(Hooks)] := Hook;
end;

procedure RunCopyHooks;
var
  Index: Integer;
begin
  FillRandom(RandSeed, SizeOf(RandSeed));
  for Index := 0 to High(Hooks) do
    Hooks[Index]();
end;

end.
