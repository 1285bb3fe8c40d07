{ Anoa.Cores for a Linux program with one thread. }
unit Anoa.Cores;

{$include anoa.inc}

interface

type
  generic TPerCore<T> = record
  public type
    PValue = ^T;
  strict private
    FValue: T;
  public
    function Local: PValue;
  end;

const
  CurrentCore = 0;

var
  Yields: Int64;

procedure Yield;

implementation

function TPerCore.Local: PValue;
begin
  Result := @FValue;
end;

procedure Yield;
begin
  Inc(Yields);
end;

end.
