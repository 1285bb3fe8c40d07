{ A pipe between two threads. }
program FilesPipes;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, SysUtils, Anoa.Cores, FileChecks;

const
  PipedBytes = 1000000;

var
  Pipe: TFilDes;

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

begin
  RunOnLastCore(@CheckPipes);
end.
