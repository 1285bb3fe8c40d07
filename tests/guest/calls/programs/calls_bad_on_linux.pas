{ The reference: BadCalls on Linux, in the folder that the argument names. }
program CallsBadOnLinux;

uses
  BadCalls;

begin
  TryFileCalls(OnLinux, ParamStr(1));
  TrySocketCalls(OnLinux, ParamStr(1));
  WriteLn('finished');
end.
