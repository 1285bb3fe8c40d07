{ Leaves a line unfinished, and then halts with the code that it is given, or panics. It has a network stack, which
  it never uses. }
program device_ending;

uses
  Sockets, SysUtils, Kernel.Base.Panics;

begin
  Write('unfinished');
  Flush(Output);
  if ParamStr(1) = 'panic' then
    Panic(['as asked']);
  Halt(StrToIntDef(ParamStr(1), 0));
end.
