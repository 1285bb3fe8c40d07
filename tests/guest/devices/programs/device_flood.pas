{ Writes numbered lines, many more than the host channel and its socket hold. Given an argument, it then idles. }
program device_flood;

uses
  SysUtils;

var
  Line: Integer;
begin
  for Line := 1 to StrToInt(GetEnvironmentVariable('LINES')) do
    WriteLn(Line, ' ', StringOfChar(Chr(Ord('a') + Line mod 26), Line mod 3000));
  WriteLn('finished');
  Flush(Output);
  if ParamCount > 0 then
    Sleep(600 * 1000);
end.
