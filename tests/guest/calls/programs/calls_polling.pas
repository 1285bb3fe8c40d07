{ poll and select over nearly all the descriptors that there can be, while another core makes one of them ready. }
program CallsPolling;

uses
  BaseUnix, Anoa.Cores, GuestChecks;

const
  PipeCount = 2000;

var
  Pipes: array[1..PipeCount] of TFilDes;
  Requests: array[0..PipeCount] of TPollFd;
  Readers: bitpacked array[0..4095] of Boolean;
  Token: array[0..0] of Char;

procedure MakeReady(Chosen: Pointer);
begin
  FpWrite(Pipes[PtrUInt(Chosen)][1], Token, 1);
end;

procedure WaitForEach;
const
  Choices: array of PtrUInt = (1, 700, PipeCount);
var
  Chosen: PtrUInt;
  Index: Integer;
  Writer: TTask;
begin
  Requests[0].fd := -1;
  for Index := 1 to PipeCount do
  begin
    CheckEqual(FpPipe(Pipes[Index]), 0, 'a pipe');
    Requests[Index].fd := Pipes[Index][0];
    Requests[Index].events := POLLIN;
  end;
  for Chosen in Choices do
  begin
    Requests[0].revents := POLLIN;
    Writer := Spawn(CoreCount - 1, @MakeReady, Pointer(Chosen));
    CheckEqual(FpPoll(@Requests, Length(Requests), -1), 1, 'poll finds one');
    for Index := 0 to PipeCount do
      CheckEqual(Requests[Index].revents, POLLIN * Ord(Index = Chosen), 'and names it');
    Writer.Join;
    FpRead(Pipes[Chosen][0], Token, 1);
    for Index := 1 to PipeCount do
      Readers[Pipes[Index][0]] := True;
    Writer := Spawn(CoreCount - 1, @MakeReady, Pointer(Chosen));
    CheckEqual(FpSelect(High(LongInt), @Readers, nil, nil, nil), 1, 'select finds one');
    for Index := 1 to PipeCount do
      Check(Readers[Pipes[Index][0]] = (Index = Chosen), 'and names it');
    Writer.Join;
    FpRead(Pipes[Chosen][0], Token, 1);
  end;
  for Index := 1 to PipeCount do
  begin
    FpClose(Pipes[Index][0]);
    FpClose(Pipes[Index][1]);
  end;
  CheckEqual(FpPoll(@Requests, Length(Requests), -1), PipeCount, 'poll counts those that are closed');
  CheckEqual(Requests[1].revents, POLLNVAL, 'and says so');
  Check((FpSelect(1024, @Readers, nil, nil, 0) = 0), 'a set that is empty below the limit');
  Readers[Pipes[1][0]] := True;
  Check((FpSelect(1024, @Readers, nil, nil, nil) = -1) and (FpGetErrno = ESysEBADF), 'select refuses them');
end;

begin
  RunWithoutLeaks([@WaitForEach]);
end.
