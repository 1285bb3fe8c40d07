{ A system call refuses a bad buffer, on every core. }
program FaultBuffers;

uses
  SysUtils, BaseUnix, Anoa.Cores, GuestChecks;

var
  Nowhere: PInteger = nil;

procedure BadBuffersAreRefused;
var
  Ends: TFilDes = (0, 0);
begin
  FpPipe(Ends);
  Check((FileWrite(Ends[1], Nowhere[100000], 1) < 0) and (FpGetErrno = ESysEFAULT), 'a wild buffer is refused');
  CheckEqual(FileWrite(Ends[1], PChar('constant')^, 1), 1, 'a constant can be written');
  Check((FileRead(Ends[0], PByte(@Check)^, 1) < 0) and (FpGetErrno = ESysEFAULT), 'code cannot be filled');
  FpClose(Ends[0]);
  FpClose(Ends[1]);
end;

procedure OnEveryCore;
var
  Core: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @BadBuffersAreRefused);
end;

begin
  RunWithoutLeaks([@OnEveryCore]);
end.
