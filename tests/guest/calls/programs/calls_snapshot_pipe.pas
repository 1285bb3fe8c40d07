{ A pipe's end closes when the program closes it, although a snapshot still holds it. }
program CallsSnapshotPipe;

uses
  BaseUnix, GuestChecks, IsolatedCalls;

var
  Inbound, Outbound: TFilDes;
  Letter: Char;

procedure UseClosedEnds;
begin
  Check((FpWrite(Inbound[1], @Letter, 1) = -1) and (FpGetErrno = ESysEBADF), 'the writer is closed for handlers too');
  Check((FpRead(Outbound[0], @Letter, 1) = -1) and (FpGetErrno = ESysEBADF), 'and so is the reader');
end;

begin
  Check((FpPipe(Inbound) = 0) and (FpPipe(Outbound) = 0), 'two pipes');
  StartIsolated(@UseClosedEnds);
  FpClose(Inbound[1]);
  CheckEqual(FpRead(Inbound[0], @Letter, 1), 0, 'the reader sees the end');
  FpClose(Outbound[0]);
  Check((FpWrite(Outbound[1], @Letter, 1) = -1) and (FpGetErrno = ESysEPIPE), 'the writer gets EPIPE');
  Check(RunIsolated, 'the handler returns');
  FpClose(Inbound[0]);
  FpClose(Outbound[1]);
  Check(RunIsolated, 'also once both ends are closed');
  WriteLn('finished');
end.
