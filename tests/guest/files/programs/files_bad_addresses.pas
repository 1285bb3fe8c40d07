{ BaseUnix's routines, given an address where nothing is. }
program FilesBadAddresses;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, FileChecks;

procedure CheckBadAddresses;
const
  Nowhere = Pointer(16);
var
  Status: TStat;

  procedure Refused(Answer: Int64);
  begin
    Assert((Answer < 0) and (FpGetErrno = ESysEFAULT));
    FpSetErrno(0);
  end;

begin
  Refused(FpStat(PChar(Nowhere), Status));
  Refused(FpStat(PChar('/tmp'), PStat(Nowhere)^));
  Refused(FpFStat(StdOutputHandle, PStat(Nowhere)^));
  Refused(FpOpen(PChar(Nowhere), O_CREAT, 0));
  Refused(FpRename(PChar('/tmp'), PChar(Nowhere)));
  Refused(FpSymlink(Nowhere, '/tmp/link'));
  Refused(FpReadLink('/proc/self/exe', Nowhere, 100));
  Refused(FpUtime('/tmp', Nowhere));
  Refused(FpPipe(PFilDes(Nowhere)^));
end;

begin
  RunOnLastCore(@CheckBadAddresses);
end.
