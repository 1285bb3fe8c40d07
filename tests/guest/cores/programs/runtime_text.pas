{ Strings are UTF-8, and convert to other encodings. }
program RuntimeText;

uses
  SysUtils, GuestChecks;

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

begin
  RunWithoutLeaks([@TextIsUtf8]);
end.
