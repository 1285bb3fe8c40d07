{ An INI file, which makes its own folders. }
program FilesIni;

{$mode objfpc}{$H+}{$assertions on}

uses
  IniFiles, SysUtils, FileChecks;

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

begin
  RunInEachFolder(@CheckIniFiles);
end.
