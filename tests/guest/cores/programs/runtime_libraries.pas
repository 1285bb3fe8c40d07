{ Stock libraries work unchanged. }
program RuntimeLibraries;

uses
  fpjson, jsonparser, RegExpr, sha1, GuestChecks;

{$warn 6058 off: some stock routines are marked inline but cannot be inlined}
procedure LibrariesWork;
var
  Source: string = '{"name": "Zoë", "sizes": [1, 2]}';
  Data: TJSONData;
begin
  Data := GetJSON(Source);
  CheckEqual(Data.FindPath('name').AsString + Data.FindPath('sizes[1]').AsString, 'Zoë2', 'fpjson');
  Data.Free;
  Check(ExecRegExpr('^a+b$', 'aaab'), 'RegExpr');
  CheckEqual(SHA1Print(SHA1String('abc')), 'a9993e364706816aba3e25717850c26c9cd0d89d', 'sha1');
end;

begin
  RunWithoutLeaks([@LibrariesWork]);
end.
