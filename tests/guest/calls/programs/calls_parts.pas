{ readv and writev, when a part other than the first is bad. }
program CallsParts;

uses
  BaseUnix, GuestChecks;

var
  Pipe: TFilDes;
  Parts: array[0..2] of TIoVec;
  Letters: array[0..5] of Char = 'abcdef';
  Index: Integer;
begin
  FpPipe(Pipe);
  for Index := 0 to High(Parts) do
  begin
    Parts[Index].iov_base := @Letters[2 * Index];
    Parts[Index].iov_len := 2;
  end;
  CheckEqual(FpWriteV(Pipe[1], Parts, 3), 6, 'good parts are written');
  Parts[2].iov_base := nil;
  Check((FpWriteV(Pipe[1], Parts, 3) = -1) and (FpGetErrno = ESysEFAULT), 'a bad part stops all of a write');
  Letters := '------';
  CheckEqual(FpReadV(Pipe[0], Parts, 3), 4, 'a read stops before it');
  CheckEqual(FpRead(Pipe[0], @Letters[4], 100), 2, 'and the rest is still there');
  CheckEqual(Letters, 'abcdef', 'in order');
  WriteLn('finished');
end.
