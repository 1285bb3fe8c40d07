{ The stock units' ways to use files, in each folder that an argument names, from the last core. }
program FilesStock;

{$mode objfpc}{$H+}{$assertions on}

uses
  BaseUnix, Classes, IniFiles, SysUtils, Unix, Anoa.Cores, GuestChecks;

const
  Writers = 24;
  LinesEach = 20;

var
  Log: THandle;

function Contents(const Name: string): string;
begin
  Result := GetFileAsString(Name, TEncoding.ANSI);
end;

procedure CheckTextFiles;
var
  Notes: Text;
  Line: string;
  Index: Integer;
begin
  Assign(Notes, 'Notes für 日本.txt');
  Rewrite(Notes);
  for Index := 1 to 999 do
    WriteLn(Notes, 'line ', Index);
  Close(Notes);
  Append(Notes);
  Write(Notes, 'line 1000'#13#10);
  Close(Notes);
  Reset(Notes);
  for Index := 1 to 1000 do
  begin
    ReadLn(Notes, Line);
    Assert(Line = 'line ' + IntToStr(Index));
  end;
  Assert(Eof(Notes));
  Close(Notes);
  Rename(Notes, 'renamed');
  Erase(Notes);
  Assert(not FileExists('renamed'));
end;

procedure CheckStreams;
var
  Stream: TFileStream;
  Refused: Boolean;
begin
  Stream := TFileStream.Create('stream', fmCreate);
  Stream.WriteAnsiString(StringOfChar('x', 300000));
  Stream.Position := Int64(5) shl 30;
  Stream.WriteDWord(7);
  Assert((Stream.Size = Int64(5) shl 30 + 4) and FileFlush(Stream.Handle));
  Stream.Size := 300004;
  Refused := False;
  try
    TFileStream.Create('stream', fmOpenRead or fmShareDenyNone);
  except
    on EFOpenError do
      Refused := True;
  end;
  Assert(Refused, 'a new file is locked');
  Assert(DeleteFile('stream'));
  Stream.Position := 0;
  Assert((Stream.Size = 300004) and (Stream.ReadAnsiString = StringOfChar('x', 300000)), 'it outlives its name');
  Stream.Free;
end;

procedure CheckIniFiles;
var
  Settings: TIniFile;
begin
  Settings := TIniFile.Create('new/deep/settings.ini');
  Settings.WriteInteger('server', 'port', 80);
  Settings.Free;
  Settings := TIniFile.Create(GetCurrentDir + '/new/../new/deep/settings.ini');
  Assert(Settings.ReadInteger('server', 'port', 0) = 80);
  Settings.Free;
  Assert(FileSetDate('new/deep/settings.ini', 1000000000) = 0);
  Assert(FileAge('new/deep/settings.ini') = 1000000000);
  Assert(not RemoveDir('new/deep') and DeleteFile('new/deep/settings.ini'));
  Assert(RemoveDir('new/deep') and RemoveDir('new'));
end;

procedure CheckDeletingWhileFinding;
const
  Count = 200;
var
  Found: TSearchRec;
  Index: Integer;
begin
  for Index := 1 to Count do
    FileClose(FileCreate(StringOfChar('n', Index + 48) + IntToStr(Index) + '.dat'));
  Assert((FileCreate(StringOfChar('n', 256)) < 0) and (FpGetErrno = ESysENAMETOOLONG));
  Index := 0;
  if FindFirst('*.dat', faAnyFile, Found) = 0 then
    repeat
      Assert(DeleteFile(Found.Name));
      Inc(Index);
    until FindNext(Found) <> 0;
  FindClose(Found);
  Assert(Index = Count);
end;

procedure WriteLines(Writer: Pointer);
var
  Line: string;
  Index: Integer;
  Own: THandle;
begin
  Own := FpOpen('appended', O_WRONLY or O_CREAT or O_APPEND, &644);
  for Index := 1 to LinesEach do
  begin
    Line := Format('%d.%d'#10, [PtrUInt(Writer), Index]);
    Assert(FileWrite(Log, Line[1], Length(Line)) = Length(Line));
    Assert(FileWrite(Own, Line[1], Length(Line)) = Length(Line));
  end;
  FileClose(Own);
end;

procedure CheckAllLines(const Name: string);
var
  Lines: TStringList;
begin
  Lines := TStringList.Create;
  Lines.Sorted := True;
  Lines.Text := Contents(Name);
  Assert((Lines.Count = Writers * LinesEach) and DeleteFile(Name));
  Lines.Free;
end;

procedure CheckThreadsWritingAtOnce;
var
  Tasks: array[1..Writers] of TTask;
  Index: PtrInt;
begin
  Log := FileCreate('log');
  for Index := 1 to Writers do
    Tasks[Index] := Spawn(Index mod CoreCount, @WriteLines, Pointer(Index));
  for Index := 1 to Writers do
    Tasks[Index].Join;
  FileClose(Log);
  CheckAllLines('log');
  CheckAllLines('appended');
end;

procedure WriteUnderLock(Text: Pointer);
var
  Handle: THandle;
begin
  Handle := FpOpen('locked', O_WRONLY or O_APPEND, 0);
  Assert(FpFlock(Handle, LOCK_EX) = 0);
  FileWrite(Handle, Text^, StrLen(PChar(Text)));
  FileClose(Handle);
end;

procedure CheckWaitingForALock;
var
  Handle: THandle;
  Waiter: TTask;
begin
  Handle := FileCreate('locked', fmShareExclusive, &644);
  Waiter := Spawn(0, @WriteUnderLock, PChar('second'));
  Sleep(30);
  FileWrite(Handle, PChar('first ')^, 6);
  FileClose(Handle);
  Waiter.Join;
  Assert((Contents('locked') = 'first second') and DeleteFile('locked'));
end;

procedure CheckAll;
begin
  CheckTextFiles;
  CheckStreams;
  CheckIniFiles;
  CheckDeletingWhileFinding;
  CheckThreadsWritingAtOnce;
  CheckWaitingForALock;
  Assert((DiskFree(0) > 0) and (DiskFree(0) <= DiskSize(0)));
end;

procedure CheckEachFolder;
var
  Index: Integer;
begin
  for Index := 1 to ParamCount do
  begin
    Assert(SetCurrentDir(ParamStr(Index)) and (GetCurrentDir = ParamStr(Index)));
    CallOn(CoreCount - 1, @CheckAll);
  end;
end;

begin
  Assert(GetCurrentDir = '/');
  { The stock units keep a few things from their first use. }
  CheckAll;
  RunWithoutLeaks([@CheckEachFolder]);
end.
