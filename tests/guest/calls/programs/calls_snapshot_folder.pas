{ A handler has the current folder and the umask of its snapshot, and cannot change them. }
program CallsSnapshotFolder;

uses
  BaseUnix, SysUtils, Anoa.Service, GuestChecks, IsolatedCalls;

procedure CheckFolderAndUmask;
var
  Status: TStat;
  Refusals: Integer = 0;
  Step: Integer;
begin
  for Step := 1 to 2 do
    try
      if Step = 1 then
        FpChdir('/')
      else
        FpUmask(0);
    except
      on EServiceError do
        Inc(Refusals);
    end;
  CheckEqual(Refusals, 2, 'neither can be changed');
  CheckEqual(GetCurrentDir, '/tmp', 'the folder');
  Status := Default(TStat);
  Check((FpMkdir('made', &777) = 0) and (FpStat(PChar('/tmp/made'), Status) = 0), 'a relative path');
  CheckEqual(Status.st_mode and &777, &700, 'the umask');
end;

begin
  ChDir('/tmp');
  FpUmask(&077);
  StartIsolated(@CheckFolderAndUmask);
  ChDir('/dev');
  ChDir('/proc');
  FpUmask(&022);
  Check(RunIsolated, 'the handler returns');
  WriteLn('finished');
end.
