{ The stock run-time library at ring 0. It prints what only the host can judge. }
program CoreRuntime;

uses
  SysUtils, DateUtils, Classes, BaseUnix, fpjson, jsonparser, RegExpr, sha1, Anoa.Cores, GuestChecks;

type
  TWesternString = type AnsiString(1252);

{$warn 6058 off: some stock routines are marked inline but cannot be inlined}
procedure TextIsUtf8;
var
  Text: string = 'Grüße, Ωμέγα, Жук 中 😀';
  Western: TWesternString;
  Wide: UnicodeString;
begin
  Wide := UnicodeString(Text);
  CheckEqual(Length(Wide), 22, 'UTF-8 is decoded');
  CheckEqual(string(Wide), Text, 'and encoded');
  CheckEqual(AnsiUpperCase(Text + #$FF), 'GRÜßE, ΩΜΈΓΑ, ЖУК 中 😀'#$FF, 'upper case');
  CheckEqual(string(UnicodeLowerCase(Wide)), 'grüße, ωμέγα, жук 中 😀', 'lower case');
  CheckEqual(AnsiCompareText(Text, AnsiUpperCase(Text)), 0, 'comparing without case');
  Check(AnsiCompareText(Text, 'GRÜßF') < 0, 'and ordering');
  Check((AnsiStrIComp('äb', 'ÄB') = 0) and (AnsiStrLIComp('äb', 'Äc', 2) = 0)
    and (AnsiStrLIComp('äb', 'Äc', 9) < 0), 'the same for a PChar');
  UniqueString(Text);
  CheckEqual(AnsiStrUpper(PChar(Text)), 'GRÜßE, ΩΜΈΓΑ, ЖУК 中 😀', 'upper case in place');
  CheckEqual(AnsiStrLower(PChar(Text)), 'grüße, ωμέγα, жук 中 😀', 'lower case in place');
  Text := 'é€中';
  Western := Text;
  Check((Length(Western) = 3) and (Ord(Western[1]) = $E9) and (Ord(Western[2]) = $80), 'another code page');
  Text := Western;
  CheckEqual(Text, 'é€?', 'and back');
end;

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

procedure UnknownCallsFail;
var
  Round: Integer;
begin
  for Round := 1 to 2 do
    Check((FpFork = -1) and (FpGetErrno = ESysENOSYS), 'fork gives ENOSYS');
end;

procedure SleepTakesItsTime;
var
  Began: QWord;
begin
  Began := GetTickCount64;
  Sleep(30);
  Check(GetTickCount64 - Began >= 30, 'Sleep is not short');
end;

procedure WorkIsTimed;
var
  Before, After: TTms;
  Began: TClock;
  Finish: QWord;
begin
  Began := FpTimes(Before);
  Finish := GetTickCount64 + 60;
  repeat
  until GetTickCount64 >= Finish;
  Check(FpTimes(After) - Began >= 5, 'times tells the time');
  Check(After.tms_utime - Before.tms_utime >= 5, 'and the work');
end;

procedure PrintRandom;
var
  Guid: TGUID;
  Device: THandle;
  Bytes: QWord = 0;
begin
  Randomize;
  CreateGUID(Guid);
  Device := FileOpen('/dev/urandom', fmOpenRead or fmShareDenyNone);
  CheckEqual(FileRead(Device, Bytes, SizeOf(Bytes)), SizeOf(Bytes), '/dev/urandom');
  FileClose(Device);
  WriteLn('random ', Random(High(Int64)), ' ', GUIDToString(Guid), ' ', Bytes);
end;

begin
  WriteLn('time ', DateTimeToUnix(Now));
  PrintRandom;
  CallOn(CoreCount - 1, @PrintRandom);
  RunWithoutLeaks([@TextIsUtf8, @LibrariesWork, @UnknownCallsFail, @SleepTakesItsTime, @WorkIsTimed]);
end.
