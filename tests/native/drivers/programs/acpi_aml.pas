{ The scanner of ACPI byte code finds what is declared, and stays inside a table that is cut or damaged. }
program acpi_aml;

{$mode objfpc}{$H+}

uses
  Drivers.Acpi.Aml, Kernel.Mem.Pages;

const
  Ports = #$47#1#$F8#3#$F8#3#0#8;
  EndTag = #$79#0;
  Code =
    #8'_HID'#$0D'LNRO0005'#0#8'_CRS'#$11#$1A#$0A#$17 + #$86#9#0#1#0#$2E#$B0#$FE#0#2#0#0 + #$89#6#0#1#1#47#0#0#0
    + EndTag
    + #8'_HID'#$0D'LNRO0005'#0#8'_CRS'#$11#$43#0#$0B#$1F#0 + Ports + #$89#6#0#1#1#5#0#0#0
    + #$86#9#0#1#0#0#0#$D0#0#2#0#0 + EndTag
    + #8'VGIA'#$0C#0#$F0#$FF#7 + #$5B#$80'PEOR'#1#$0B#5#5#1
    + #$5B#$80'EREG'#0#$0C#0#0#$A0#$FE#$0A#4
    + #8'_S5_'#$12#7#4#$0A#5#0#0#0;

var
  Page: PChar;

{ What follows the page is inaccessible. }
function ScannerAtPageEnd(const Bytes: string): TAmlScanner;
begin
  Move(PChar(Bytes)^, Page[4096 - Length(Bytes)], Length(Bytes));
  Result := Default(TAmlScanner);
  Result.Init(Page + 4096 - Length(Bytes), Length(Bytes));
end;

procedure FindsDeclarations;
var
  Scanner: TAmlScanner;
  Found: TResources;
  Value: QWord;
begin
  Scanner := ScannerAtPageEnd(Code);
  Assert(Scanner.FindDevice('LNRO0005', Found) and (Found.Address = $FEB02E00) and (Found.Line = 47));
  Assert(Scanner.FindDevice('LNRO0005', Found) and (Found.Address = $D0000000) and (Found.Line = 5));
  Assert(Scanner.FindNumber('VGIA', Value) and (Value = $7FFF000));
  Assert(Scanner.FindRegion('PEOR', SystemPorts, Value) and (Value = $505));
  Assert(Scanner.FindRegion('EREG', SystemMemory, Value) and (Value = $FEA00000));
  Assert(Scanner.FindPackage('_S5_', Value) and (Value = 5));
  Assert(not Scanner.FindDevice('LNRO0005', Found));
end;

function CountDevices(const Bytes: string): Integer;
var
  Scanner: TAmlScanner;
  Found: TResources;
  Value: QWord;
begin
  Result := 0;
  Scanner := ScannerAtPageEnd(Bytes);
  while Scanner.FindDevice('LNRO0005', Found) do
    Inc(Result);
  Scanner := ScannerAtPageEnd(Bytes);
  Scanner.FindNumber('VGIA', Value);
  Scanner.FindRegion('EREG', SystemMemory, Value);
  Scanner.FindPackage('_S5_', Value);
end;

var
  Size, Round: Integer;
  Damaged: string;
begin
  Page := AllocatePage;
  FindsDeclarations;
  for Size := 0 to Pos(EndTag, Code) - 1 do
    Assert(CountDevices(Copy(Code, 1, Size)) = 0, 'a device with half its resources');
  RandSeed := 1;
  for Round := 1 to 20000 do
  begin
    Damaged := Copy(Code, 1, 1 + Random(Length(Code)));
    Damaged[1 + Random(Length(Damaged))] := Chr(Random(256));
    Assert(CountDevices(Damaged) <= 2);
  end;
  WriteLn('finished');
end.
