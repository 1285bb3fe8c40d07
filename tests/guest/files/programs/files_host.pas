{ The host's folders: shared at /rw, /ro and /rw/inner, and embedded at /packed. test_files.py fills them. }
program FilesHost;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, Classes, SysUtils, Anoa.Cores;

var
  Copying: Boolean;
  Turns: Integer;

function Contents(const Name: string): string;
begin
  Result := GetFileAsString(Name, TEncoding.ANSI);
end;

procedure Save(const Name, Text: string; Flags: LongInt = O_CREAT or O_TRUNC);
var
  Handle: THandle;
begin
  Handle := FpOpen(Name, O_WRONLY or Flags, &666);
  Assert(FileWrite(Handle, Text[1], Length(Text)) = Length(Text));
  FileClose(Handle);
end;

function Fails(Outcome, Error: LongInt): Boolean;
begin
  Result := (Outcome < 0) and (FpGetErrno = Error);
end;

procedure CheckReadOnly;
begin
  Assert((Contents('/ro/file') = 'fixed') and FileIsReadOnly('/ro/file'));
  Assert(Fails(FileCreate('/ro/new'), ESysEROFS) and Fails(FpOpen('/ro/file', O_RDWR, 0), ESysEROFS));
  Assert(Fails(FpUnlink('/ro/file'), ESysEROFS) and Fails(FpRename('/ro/file', '/ro/new'), ESysEROFS));
  Assert(Fails(FpMkdir('/ro/new', &777), ESysEROFS) and Fails(FpChmod('/ro/file', 0), ESysEROFS));
end;

procedure CheckBorders;
const
  Escapes: array[0..3] of string = ('absolute', 'relative', 'folder/up/ro/file', 'host');
var
  Link: string;
begin
  Assert((Contents('/rw/folder/inside') = 'hello') and (Contents('/rw/../ro/file') = 'fixed'));
  for Link in Escapes do
    Assert(Fails(FpOpen('/rw/' + Link, O_RDWR or O_CREAT, &666), ESysEACCES), Link);
  Assert(Fails(FpOpen('/rw/loop', O_RDONLY, 0), ESysELOOP));
  Assert(Contents('/rw/inner/file') = 'inner');
  Assert(Fails(FpRename('/rw/greeting', '/tmp/greeting'), ESysEXDEV) and Fails(FpRmdir('/rw/inner'), ESysEBUSY));
end;

procedure CheckReplacedWhileOpen;
var
  Former: TFileStream;
begin
  Former := TFileStream.Create('/rw/greeting', fmOpenReadWrite);
  Save('/rw/greeting.new', 'a longer greeting');
  Assert(RenameFile('/rw/greeting.new', '/rw/greeting'));
  Assert((Former.Size = 5) and (Former.ReadByte = Ord('h')));
  FileTruncate(Former.Handle, 0);
  Former.Free;
end;

procedure CountTurns(Counter: Pointer);
begin
  while Copying do
  begin
    Inc(PInteger(Counter)^);
    Sleep(1);
  end;
end;

procedure CopyLargeFile;
var
  Source, Target: TFileStream;
  Counter: TTask;
begin
  Copying := True;
  Counter := Spawn(0, @CountTurns, @Turns);
  Source := TFileStream.Create('/ro/large', fmOpenRead);
  Target := TFileStream.Create('/rw/large', fmCreate);
  Target.CopyFrom(Source, 0);
  Assert(FileFlush(Target.Handle));
  Target.Free;
  Source.Free;
  Copying := False;
  Assert(Turns > 1, 'other threads run while one waits for the host');
  Counter.Join;
end;

procedure CheckEmbedded;
begin
  Assert((Contents('/packed/sub/é "x".txt') = 'accent') and (Contents('/packed/link') = 'accent'));
  Assert(DirectoryExists('/packed/empty') and (Contents('/etc/single') = 'fixed'));
  Assert(GetLocalTimeOffset = -9 * 60);
  Save('/packed/long', 'new', 0);
  Assert(Contents('/packed/long') = 'new' + StringOfChar('o', 9997));
end;

begin
  CheckReadOnly;
  CheckBorders;
  CheckReplacedWhileOpen;
  CopyLargeFile;
  CheckEmbedded;
  WriteLn('finished');
end.
