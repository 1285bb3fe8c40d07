{ A count that is longer than its buffer does no harm while the call has no need of the rest. }
program CallsLongCount;

{$assertions on}

uses
  BaseUnix, SysUtils, Anoa.Cores;

const
  TooLong = 100000000;

procedure ReadShortContents;
var
  Buffer: PChar;
  Handle: LongInt;
  Pipe: TFilDes;
  Index: Integer;
begin
  Buffer := GetMem(100000);
  for Index := 1 to ParamCount do
  begin
    Handle := FileCreate(ParamStr(Index));
    Assert(FpWrite(Handle, Buffer, 70000) = 70000);
    Assert((FpPRead(Handle, Buffer, TooLong, 1) = 69999) and (FpRead(Handle, Buffer, TooLong) = 0));
    Assert((FpWrite(Handle, Buffer, TooLong) = -1) and (FpGetErrno = ESysEFAULT));
    Assert((FpFtruncate(Handle, TooLong) = 0) and (FpRead(Handle, Buffer, TooLong) = -1) and (FpGetErrno = ESysEFAULT));
    Assert(FpLseek(Handle, 0, SEEK_CUR) = 70000);
  end;
  Pipe := Default(TFilDes);
  Assert((FpPipe(Pipe) = 0) and (FpWrite(Pipe[1], Buffer, 5) = 5) and (FpRead(Pipe[0], Buffer, TooLong) = 5));
  Assert((FpWrite(Pipe[1], Buffer, TooLong) = -1) and (FpGetErrno = ESysEFAULT));
  Assert((FpGetcwd(Buffer, TooLong) <> nil) and (FpReadLink('/proc/self/exe', Buffer, TooLong) = Length(ParamStr(0))));
end;

begin
  CallOn(CoreCount - 1, @ReadShortContents);
  WriteLn('finished');
end.
