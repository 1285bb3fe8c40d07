{ Leaves a line unfinished, and then halts with the code that it is given, panics, or breaks the virtio-serial device
  of its output. It has a network stack, which it never uses. }
program device_ending;

uses
  Sockets, SysUtils, Drivers.Virtio.Text, Kernel.Base.Panics;

begin
  Write('unfinished');
  Flush(Output);
  if ParamStr(1) = 'panic' then
    Panic(['as asked']);
  { QEMU stops a device that is given an empty buffer. }
  if ParamStr(1) = 'spoil' then
    SendText(nil, 0);
  Halt(StrToIntDef(ParamStr(1), 0));
end.
