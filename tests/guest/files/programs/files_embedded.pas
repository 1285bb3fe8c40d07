{ The folders and files that test_files.py embeds. }
program FilesEmbedded;

{$mode objfpc}{$H+}{$assertions on}

uses
  SysUtils, FileChecks;

procedure CheckEmbedded;
begin
  Assert((Contents('/packed/sub/é "x".txt') = 'accent') and (Contents('/packed/link') = 'accent'));
  Assert(DirectoryExists('/packed/empty') and (Contents('/etc/single') = 'fixed'));
  Assert(GetLocalTimeOffset = -9 * 60);
  Save('/packed/long', 'new', 0);
  Assert(Contents('/packed/long') = 'new' + StringOfChar('o', 9997));
end;

begin
  CheckEmbedded;
  WriteLn('finished');
end.
