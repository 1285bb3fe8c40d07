{ Seeded record locks in one file, by the process and by three open files, which keep each other out. It prints every
  result, and compiles for Linux too. }
unit RandomLocks;

{$mode objfpc}{$H+}
{$rangechecks off}{$overflowchecks off}

interface

const
  GetLock = 5;
  SetLock = 6;
  AwaitLock = 7;
  { Added to a command, makes it an open file's. }
  OfFile = 31;
  ReadLock = 0;
  WriteLock = 1;
  NoLock = 2;

{ Gives 0 or an errno. }
function Lock(Descriptor, Command, Kind: LongInt; Start, Length: Int64): LongInt;
procedure MakeRandomLocks(const Path: string);

implementation

uses
  BaseUnix;

const
  Modes: array[0..3] of LongInt = (O_RDWR or O_CREAT, O_RDWR, O_RDONLY, O_WRONLY);

var
  Last: FLock;

function Ask(Descriptor, Command, Kind, Origin: LongInt; Start, Length: Int64): LongInt;
var
  Request: FLock;
begin
  Request := Default(FLock);
  Request.l_type := Kind;
  Request.l_whence := Origin;
  Request.l_start := Start;
  Request.l_len := Length;
  Result := Ord(FpFcntl(Descriptor, Command, Request) <> 0) * FpGetErrno;
  Last := Request;
end;

function Lock(Descriptor, Command, Kind: LongInt; Start, Length: Int64): LongInt;
begin
  Result := Ask(Descriptor, Command, Kind, SEEK_SET, Start, Length);
end;

function Rarely(Value, Usual: Int64): Int64;
begin
  Result := Usual;
  if Random(25) = 0 then
    Result := Value;
end;

{ Of several locks in the way any may be named, but a write lock has its byte to itself. }
procedure Test(Descriptor, Command: LongInt);
begin
  Write('test = ', Lock(Descriptor, Command, Random(2), Random(45), 1), ' ', Last.l_type);
  if Last.l_type = WriteLock then
    Write(' ', Last.l_start, ' ', Last.l_len, ' ', Last.l_pid = FpGetpid);
  WriteLn;
end;

{ That drops the process's locks, whatever the descriptor's flags. }
procedure CloseDuplicate(Descriptor: LongInt; ClosesOnExec: Boolean);
begin
  Descriptor := FpDup(Descriptor);
  FpFcntl(Descriptor, F_SetFd, Ord(ClosesOnExec));
  FpClose(Descriptor);
end;

procedure MakeRandomLocks(const Path: string);
var
  Descriptors: array[0..High(Modes)] of LongInt;
  Round, Index, Owner, Kind, Origin: Integer;
  Start, Length: Int64;
begin
  RandSeed := 13;
  for Index := 0 to High(Modes) do
    Descriptors[Index] := FpOpen(Path, Modes[Index], &644);
  FpWrite(Descriptors[0], '12345', 5);
  for Round := 1 to 3000 do
  begin
    Index := Random(System.Length(Modes));
    Owner := Random(2) * OfFile;
    Kind := Rarely(3, Random(3));
    Origin := Rarely(3, Random(3));
    Start := Rarely(High(Int64) - 3, Random(40) - 3);
    Length := Rarely(High(Int64), Random(16) - 4);
    case Random(30) of
      0:
        begin
          FpClose(Descriptors[Index]);
          Descriptors[Index] := FpOpen(Path, Modes[Index], &644);
        end;
      1: CloseDuplicate(Descriptors[Index], Odd(Index));
      2..12: Test(Descriptors[Index], GetLock + Owner);
    else
      WriteLn(Kind, ' ', Origin, ' ', Start, ' ', Length, ' = ',
        Ask(Descriptors[Index], SetLock + Owner, Kind, Origin, Start, Length));
    end;
  end;
  for Index in Descriptors do
    FpClose(Index);
  FpUnlink(Path);
end;

end.
