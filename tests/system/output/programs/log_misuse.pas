{ Anoa.Log names each misuse, and writes nothing for it. }
program LogMisuse;

uses
  SysUtils, Anoa.Log;

procedure Attempt(const Line: string);
begin
  try
    if not TryWriteLog(PChar(Line), Length(Line)) then
      WriteLn('dropped');
  except
    on Failure: Exception do
      WriteLn(Failure.Message);
  end;
end;

begin
  Attempt('early' + #10);
  OpenLog;
  OpenLog;
  Attempt('');
  Attempt('unfinished');
  Attempt(StringOfChar('x', 128 * 1024) + #10);
  Attempt('whole' + #10);
  WriteLn('finished');
end.
