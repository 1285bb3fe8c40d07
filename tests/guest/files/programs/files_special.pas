{ Devices, pipes, descriptors, and a file system that is full. }
program FilesSpecial;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, Classes, SysUtils, Anoa.Cores, Kernel.Mem.Pages, Kernel.Process.Descriptors;

const
  PipedBytes = 1000000;

var
  Pipe: TFilDes;

function Start(const Path: string; Count: Integer): string;
var
  Handle: THandle;
begin
  Handle := FileOpen(Path, fmOpenRead or fmShareDenyNone);
  Result := StringOfChar('?', Count);
  SetLength(Result, FileRead(Handle, Result[1], Count));
  FileClose(Handle);
end;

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

procedure FillPipe(Count: Pointer);
var
  Data: TBytes;
  Index: Integer;
begin
  Data := nil;
  SetLength(Data, PtrUInt(Count));
  for Index := 0 to High(Data) do
    Data[Index] := Index mod 251;
  Assert(FileWrite(Pipe[1], Data[0], Length(Data)) = Length(Data));
  FileClose(Pipe[1]);
end;

procedure CheckPipes;
var
  Piece: array[0..2999] of Byte;
  Received, Count, Index: Integer;
  Watched: TPollFd;
begin
  Assert(FpPipe(Pipe) = 0);
  Spawn(0, @FillPipe, Pointer(PipedBytes));
  Received := 0;
  repeat
    Count := FileRead(Pipe[0], Piece, SizeOf(Piece));
    for Index := 0 to Count - 1 do
      Assert(Piece[Index] = (Received + Index) mod 251);
    Inc(Received, Count);
  until Count <= 0;
  Assert(Received = PipedBytes);
  FileClose(Pipe[0]);
  FpPipe(Pipe);
  Watched.fd := Pipe[0];
  Watched.events := POLLIN;
  Assert((FpPoll(@Watched, 1, 1) = 0) and (FileWrite(Pipe[1], Piece, 1) = 1));
  Assert((FpPoll(@Watched, 1, -1) = 1) and (FileRead(Pipe[0], Piece, 9) = 1));
  FpFcntl(Pipe[0], F_SetFl, O_NONBLOCK);
  Assert((FileRead(Pipe[0], Piece, 1) < 0) and (FpGetErrno = ESysEAGAIN));
  FileClose(Pipe[0]);
  Assert((FileWrite(Pipe[1], Piece, 1) < 0) and (FpGetErrno = ESysEPIPE));
  FileClose(Pipe[1]);
end;

procedure CheckDescriptors;
var
  Console, Handle, Last: LongInt;
begin
  Console := FpDup(StdOutputHandle);
  Handle := FileCreate('/tmp/output');
  FpDup2(Handle, StdOutputHandle);
  WriteLn('redirected');
  FpDup2(Console, StdOutputHandle);
  Assert((FpWrite(Handle, nil, 1) < 0) and (FpGetErrno = ESysEFAULT));
  repeat
    Last := FpDup(Handle);
  until Last < 0;
  Assert((FpGetErrno = ESysEMFILE) and (FpPipe(Pipe) < 0) and (FileCreate('/tmp/more') < 0));
  for Last := Console to MaxDescriptors - 1 do
    Assert(FpClose(Last) = 0);
  Assert((FpClose(Handle) < 0) and (FpGetErrno = ESysEBADF));
  Assert(Start('/tmp/output', 100) = 'redirected'#10);
  DeleteFile('/tmp/output');
  DeleteFile('/tmp/more');
end;

procedure CheckBadAddresses;
const
  Nowhere = Pointer(16);
var
  Status: TStat;

  procedure Refused(Outcome: Int64);
  begin
    Assert((Outcome < 0) and (FpGetErrno = ESysEFAULT));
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

procedure CheckFullFileSystem;
var
  Block: string;
  Handle: THandle;
  Count: Integer;
  Before: SizeInt;
begin
  Block := StringOfChar('x', 50000);
  Before := FreePageTotal;
  Handle := FileCreate('/tmp/large');
  while FileWrite(Handle, Block[1], Length(Block)) > 0 do
    ;
  Assert((FpGetErrno = ESysENOSPC) and (FileSeek(Handle, 0, fsFromEnd) > DiskSize(0) div 10 * 9));
  FileClose(Handle);
  FreeMem(GetMem(DiskSize(0) div 2));
  DeleteFile('/tmp/large');
  Assert(FreePageTotal > Before - 100);
  Count := 0;
  while CreateDir('/tmp/' + IntToStr(Count)) do
  begin
    Inc(Count);
    Yield;
  end;
  Assert((FpGetErrno = ESysENOSPC) and (Count > 20000));
  for Count := Count - 1 downto 0 do
  begin
    Assert(RemoveDir('/tmp/' + IntToStr(Count)));
    Yield;
  end;
end;

var
  Space: Int64;
begin
  Space := DiskFree(0);
  CallOn(CoreCount - 1, @CheckDevices);
  CallOn(CoreCount - 1, @CheckPipes);
  CallOn(CoreCount - 1, @CheckDescriptors);
  CallOn(CoreCount - 1, @CheckBadAddresses);
  CheckFullFileSystem;
  Assert(DiskFree(0) = Space);
  WriteLn('finished');
end.
