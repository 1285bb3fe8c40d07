{ On Linux an array stands for the first page of physical memory. }
unit Kernel.Arch.Layout;

{$mode objfpc}

interface

function DirectAddress(Physical: QWord): Pointer;

implementation

var
  FirstPage: array[0..4095] of Byte;

function DirectAddress(Physical: QWord): Pointer;
begin
  Result := @FirstPage[Physical];
end;

end.
