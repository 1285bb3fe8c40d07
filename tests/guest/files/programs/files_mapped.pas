{ A program without C libraries maps files of a share, while the host changes them. }
program FilesMapped;

{$mode objfpc}{$H+}

uses
  SysUtils, BaseUnix, GuestChecks;

const
  Page = 4096;

function Map(const Path: string; Size, Offset: Int64): PChar;
var
  Descriptor: LongInt;
begin
  Descriptor := FpOpen(Path, O_RDWR, 0);
  Result := FpMmap(nil, Size, PROT_READ or PROT_WRITE, MAP_SHARED, Descriptor, Offset);
  FpClose(Descriptor);
end;

var
  Log, Window: PChar;
begin
  Check((Map('/share/large', 20 shl 20, 0) = MAP_FAILED) and (FpGetErrno = ESysENOMEM), 'too large a range');
  Window := Map('/share/large', Page, 19 shl 20);
  CheckEqual(Window^, 'x', 'a part of a file that is larger than memory');
  Window^ := 'y';
  FpMunmap(Window, Page);
  Check(Map('/dev/null', Page, 0) = MAP_FAILED, 'a device');

  Log := Map('/share/log', 1 shl 30, 0);
  CheckEqual(Log, 'one', 'a range may reach past the end');
  WriteLn('mapped');
  while not FileExists('/share/grown') do
    Sleep(10);
  Map('/share/log', Page, 0);
  CheckEqual(Log, 'one two', 'another mmap finds what the host has added');
  Log^ := 'O';
  WriteLn('finished');
end.
