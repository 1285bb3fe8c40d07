{ On Linux a thread variable takes the place of the GS register. }
unit Kernel.Arch.Context;

{$mode objfpc}

interface

type
  TCoreAnchor = record
    Itself, ThreadVariables: Pointer;
  end;

threadvar
  CurrentCoreAnchor: Pointer;

procedure InstallCoreAnchor(var Anchor: TCoreAnchor);

implementation

procedure InstallCoreAnchor(var Anchor: TCoreAnchor);
begin
  CurrentCoreAnchor := @Anchor;
end;

procedure Panic(const Parts: array of const); public name 'anoa_panic';
begin
  RunError(255);
end;

end.
