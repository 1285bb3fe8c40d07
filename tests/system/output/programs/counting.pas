{ A batch program: it writes as many numbered lines as its argument says. }
program Counting;

uses
  SysUtils, Anoa.Cores;

var
  Number: Integer;
begin
  for Number := 1 to StrToInt(ParamStr(1)) do
  begin
    WriteLn('line ', Number, ' ', StringOfChar('x', 1000), ' end');
    Yield;
  end;
  WriteLn(StdErr, 'done');
end.
