{ Without SysUtils a fault is a run-time error. }
program CoreBare;

var
  Zero: Integer = 0;

procedure Divide;
begin
  WriteLn(1 div Zero); // divide
end;

begin
  if ParamStr(1) = 'divide' then
    Divide; // main
  RunError(99);
end.
