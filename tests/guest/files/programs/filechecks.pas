{ What the tests of files share. }
unit FileChecks;

{$mode objfpc}{$H+}{$assertions on}

interface

uses
  BaseUnix, SysUtils;

function Contents(const Name: string): string;
function Start(const Path: string; Count: Integer): string;
procedure Save(const Name, Text: string; Flags: LongInt = O_CREAT or O_TRUNC);
function Fails(Answer, Error: LongInt): Boolean;
{ Runs the step on the last core. All the space in memory must be free again afterwards. }
procedure RunOnLastCore(Step: TProcedure);
{ The same in each folder that an argument names, with the check for leaks. }
procedure RunInEachFolder(Step: TProcedure);

implementation

uses
  Anoa.Cores, GuestChecks;

var
  FolderStep: TProcedure;

function Contents(const Name: string): string;
begin
  Result := GetFileAsString(Name, TEncoding.ANSI);
end;

function Start(const Path: string; Count: Integer): string;
var
  Handle: THandle;
begin
  Handle := FileOpen(Path, fmOpenRead or fmShareDenyNone);
  Result := StringOfChar('?', Count);
  SetLength(Result, FileRead(Handle, Result[1], Count));
  FileClose(Handle);
end;

procedure Save(const Name, Text: string; Flags: LongInt);
var
  Handle: THandle;
begin
  Handle := FpOpen(Name, O_WRONLY or Flags, &666);
  Assert(FileWrite(Handle, Text[1], Length(Text)) = Length(Text));
  FileClose(Handle);
end;

function Fails(Answer, Error: LongInt): Boolean;
begin
  Result := (Answer < 0) and (FpGetErrno = Error);
end;

procedure RunOnLastCore(Step: TProcedure);
var
  Space: Int64;
begin
  Space := DiskFree(0);
  CallOn(CoreCount - 1, Step);
  Assert(DiskFree(0) = Space);
  WriteLn('finished');
end;

procedure VisitFolders;
var
  Index: Integer;
begin
  for Index := 1 to ParamCount do
  begin
    Assert(SetCurrentDir(ParamStr(Index)) and (GetCurrentDir = ParamStr(Index)));
    CallOn(CoreCount - 1, FolderStep);
    Assert((DiskFree(0) > 0) and (DiskFree(0) <= DiskSize(0)));
  end;
  Assert(SetCurrentDir('/'));
end;

procedure RunInEachFolder(Step: TProcedure);
begin
  Assert(GetCurrentDir = '/');
  { The stock units keep a few things from their first use. }
  Step();
  FolderStep := Step;
  RunWithoutLeaks([@VisitFolders]);
end;

end.
