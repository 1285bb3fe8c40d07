{ Prints random numbers from each source, for the host to compare. }
program RuntimeRandom;

uses
  SysUtils, Anoa.Cores, GuestChecks;

procedure PrintRandom;
var
  Guid: TGUID;
  Device: THandle;
  Bytes: QWord = 0;
begin
  Randomize;
  CreateGUID(Guid);
  Device := FileOpen('/dev/urandom', fmOpenRead or fmShareDenyNone);
  CheckEqual(FileRead(Device, Bytes, SizeOf(Bytes)), SizeOf(Bytes), '/dev/urandom');
  FileClose(Device);
  WriteLn('random ', Random(High(Int64)), ' ', GUIDToString(Guid), ' ', Bytes);
end;

begin
  PrintRandom;
  CallOn(CoreCount - 1, @PrintRandom);
  WriteLn('finished');
end.
