{ Finds the firmware's tables (ACPI 6.5, section 5.2), and counts the processors that they list. }
unit Kernel.Arch.Acpi;

{$include kernel.inc}

interface

const
  MaxIoApics = 4;

type
  PAcpiTable = ^TAcpiTable;
  TAcpiTable = packed record
    Signature: array[1..4] of Char;
    Length: DWord;
    Revision, Checksum: Byte;
    Maker: array[1..6] of Char;
    Unused16: array[16..35] of Byte;
  end;

  TIoApic = record
    Address, FirstLine: DWord;
  end;

var
  IoApics: array[0..MaxIoApics - 1] of TIoApic;
  IoApicCount: Integer;
  ProcessorCount: Integer;

{ Root may be 0. Without ACPI the older MultiProcessor table serves. }
procedure ReadFirmwareTables(Root: QWord);
{ The Index-th table with this signature, or nil. }
function FindAcpiTable(const Signature: string; Index: Integer = 0): PAcpiTable;
{ Whether the tables bear this OEM ID, of six characters. }
function FirmwareIsBy(const Maker: string): Boolean;

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes;

type
  PRootPointer = ^TRootPointer;
  TRootPointer = packed record
    Signature: array[1..8] of Char;
    Checksum: Byte;
    Maker: array[1..6] of Char;
    Revision: Byte;
    NarrowList, Length: DWord;
    WideList: QWord;
  end;

var
  RootPointer: PRootPointer;

{ The firmware marks a structure by a signature on a 16-byte boundary, and makes its bytes add up to 0. }
function Search(Start, Finish: QWord; const Signature: string; Size: Integer): PByte;
var
  Index, Sum: Integer;
begin
  Result := DirectAddress(Start);
  while Result < DirectAddress(Finish) do
  begin
    if PDWord(Result)^ = PDWord(@Signature[1])^ then
    begin
      Sum := 0;
      for Index := 0 to Size - 1 do
        Inc(Sum, Result[Index]);
      if Sum mod 256 = 0 then
        Exit;
    end;
    Inc(Result, 16);
  end;
  Result := nil;
end;

function FindListedTable(const Signature: string; Index: Integer): PAcpiTable;
var
  List: PAcpiTable;
  Offset, Width: DWord;
  Address: QWord;
begin
  if RootPointer = nil then
    Exit(nil);
  List := DirectAddress(RootPointer^.NarrowList);
  Width := SizeOf(DWord);
  if (RootPointer^.Revision >= 2) and (RootPointer^.WideList <> 0) then
  begin
    List := DirectAddress(RootPointer^.WideList);
    Width := SizeOf(QWord);
  end;
  Offset := SizeOf(TAcpiTable);
  while Offset + Width <= List^.Length do
  begin
    Address := 0;
    Move(PByte(List)[Offset], Address, Width);
    Result := DirectAddress(Address);
    if PDWord(Result)^ = PDWord(@Signature[1])^ then
      Dec(Index);
    if Index < 0 then
      Exit;
    Inc(Offset, Width);
  end;
  Result := nil;
end;

function FindAcpiTable(const Signature: string; Index: Integer): PAcpiTable;
const
  NarrowDsdtOffset = 40;
  WideDsdtOffset = 140;
var
  Fixed: PAcpiTable;
begin
  if Signature <> 'DSDT' then
    Exit(FindListedTable(Signature, Index));
  Fixed := FindListedTable('FACP', 0);
  if Fixed = nil then
    Result := nil
  else if (Fixed^.Length >= WideDsdtOffset + 8) and (PQWord(PByte(Fixed) + WideDsdtOffset)^ <> 0) then
    Result := DirectAddress(PQWord(PByte(Fixed) + WideDsdtOffset)^)
  else
    Result := DirectAddress(PDWord(PByte(Fixed) + NarrowDsdtOffset)^);
end;

function FirmwareIsBy(const Maker: string): Boolean;
var
  Fixed: PAcpiTable;
begin
  Fixed := FindAcpiTable('FACP');
  Result := (Fixed <> nil) and (CompareByte(Fixed^.Maker, Maker[1], SizeOf(Fixed^.Maker)) = 0);
end;

{ Section 5.2.12. Cloud Hypervisor lists its processors only in the wide form, and some firmware in both. }
procedure ReadInterruptControllers(Table: PAcpiTable);
const
  FirstEntryOffset = 44;
  ProcessorEntry = 0;
  IoApicEntry = 1;
  WideProcessorEntry = 9;
type
  TController = packed record
    Kind, Length: Byte;
    Identity: Word;
    case Byte of
      ProcessorEntry: (Flags: DWord);
      IoApicEntry: (IoApic: TIoApic);
      WideProcessorEntry: (WideIdentity, WideFlags: DWord);
  end;
var
  Entry: ^TController;
  WideCount: Integer = 0;
begin
  Entry := Pointer(Table) + FirstEntryOffset;
  while (Pointer(Entry) < Pointer(Table) + Table^.Length) and (Entry^.Length > 0) do
  begin
    if (Entry^.Kind = ProcessorEntry) and Odd(Entry^.Flags) then
      Inc(ProcessorCount)
    else if (Entry^.Kind = WideProcessorEntry) and Odd(Entry^.WideFlags) and (Entry^.WideIdentity < High(Byte)) then
      Inc(WideCount)
    else if (Entry^.Kind = IoApicEntry) and (IoApicCount < MaxIoApics) then
    begin
      IoApics[IoApicCount] := Entry^.IoApic;
      Inc(IoApicCount);
    end;
    Entry := Pointer(Entry) + Entry^.Length;
  end;
  if ProcessorCount = 0 then
    ProcessorCount := WideCount;
end;

{ MultiProcessor Specification 1.4, chapter 4: the processors' entries come first. }
procedure ReadMultiProcessorTable;
const
  HeaderSize = 44;
  ProcessorEntry = 0;
  ProcessorEntrySize = 20;
  FlagsOffset = 3;
var
  Floating, Entry: PByte;
begin
  Floating := Search(639 * KiB, 640 * KiB, '_MP_', 16);
  if Floating = nil then
    Floating := Search(960 * KiB, 1 * MiB, '_MP_', 16);
  if Floating = nil then
    Exit;
  Entry := DirectAddress(PDWord(Floating)[1] + HeaderSize);
  while Entry^ = ProcessorEntry do
  begin
    Inc(ProcessorCount, Entry[FlagsOffset] and 1);
    Inc(Entry, ProcessorEntrySize);
  end;
end;

procedure ReadFirmwareTables(Root: QWord);
const
  UsualIoApic = $FEC00000;
var
  Controllers: PAcpiTable;
begin
  if Root <> 0 then
    RootPointer := DirectAddress(Root)
  else
    RootPointer := Pointer(Search(896 * KiB, 1 * MiB, 'RSD ', 20));
  Controllers := FindAcpiTable('APIC');
  if Controllers <> nil then
    ReadInterruptControllers(Controllers)
  else
    ReadMultiProcessorTable;
  if ProcessorCount = 0 then
    ProcessorCount := 1;
  if IoApicCount = 0 then
  begin
    IoApics[0].Address := UsualIoApic;
    IoApicCount := 1;
  end;
end;

end.
