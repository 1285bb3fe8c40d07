{ On Linux a thread variable takes the place of the GS register. }
unit Kernel.Arch.Context;

{$mode objfpc}

interface

procedure EnterCore(Index: Integer);

implementation

uses
  Kernel.Base.Cores;

threadvar
  Own: PCore;

procedure EnterCore(Index: Integer);
begin
  Own := CoreRecords[Index];
end;

function ReadCoreRecord: PCore; public name 'anoa_this_core';
begin
  Result := Own;
end;

procedure Panic(const Parts: array of const); public name 'anoa_panic';
begin
  RunError(255);
end;

end.
