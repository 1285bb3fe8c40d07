{ Anoa.Cores for a Linux program with one thread, which says what core it is on. }
unit Anoa.Cores;

{$include anoa.inc}

interface

const
  CoreCount = 2;

type
  generic TPerCore<T> = record
  public type
    PValue = ^T;
  public
    Values: array[0..CoreCount - 1] of T;
    function Local: PValue;
    function OnCore(Core: Integer): PValue;
  end;

var
  CurrentCore: Integer;

implementation

function TPerCore.Local: PValue;
begin
  Result := OnCore(CurrentCore);
end;

function TPerCore.OnCore(Core: Integer): PValue;
begin
  Result := @Values[Core];
end;

end.
