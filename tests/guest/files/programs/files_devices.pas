{ The files in /dev and /proc. }
program FilesDevices;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, SysUtils, FileChecks;

procedure CheckDevices;
var
  First, Second: TGuid;
  Device: Text;
  Status: TStat;
begin
  Assert((Start('/dev/null', 8) = '') and (Start('dev/../dev/zero', 3) = #0#0#0));
  Assert(Start('/dev/urandom', 16) <> Start('/dev/random', 16));
  CreateGuid(First);
  CreateGuid(Second);
  Assert(not IsEqualGuid(First, Second) and (First.D3 shr 12 = 4) and (First.D4[0] shr 6 = 2));
  Assert((FileCreate('/proc/sys/kernel/random/uuid') < 0) and (FpGetErrno = ESysEROFS));
  Assert(FpReadLink('/proc/self/exe') = ParamStr(0));
  Assert(Eof(Input) and FileExists('/dev/stdin') and (Start('/dev/stdin', 8) = ''));
  Assert((FpStat(PChar('/dev/tty'), Status) = 0) and FpS_IsChr(Status.st_mode));
  Assign(Device, '/dev/stderr');
  Rewrite(Device);
  WriteLn(Device, 'through the device');
  Close(Device);
end;

begin
  RunOnLastCore(@CheckDevices);
end.
