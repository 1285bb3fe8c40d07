{ Picks a few facts out of the DSDT's byte code (ACPI 6.5, 20) without running it. That is enough for
  the tables of hypervisors, which declare their devices with constants. }
unit Drivers.Acpi.Aml;

{$include kernel.inc}

interface

type
  TAddressSpace = (SystemMemory, SystemPorts);

  { The first memory range and the first interrupt of a device. }
  TResources = record
    Address: QWord;
    Line: Integer;
  end;

  { Moves forward through the code. Past the end it reads zeroes and finds nothing. }
  TAmlScanner = record
  strict private
    FNext, FEnd: PByte;
    function Fetch(Bytes: Integer): QWord;
    procedure SkipPackageLength;
    function FetchInteger: QWord;
  public
    procedure Init(Code: Pointer; Size: SizeInt);
    function SkipPast(const Pattern: string): Boolean;
    { The next device with this hardware ID. }
    function FindDevice(const HardwareId: string; out Resources: TResources): Boolean;
    { The next operation region of this name. }
    function FindRegion(const Name: string; Space: TAddressSpace; out Address: QWord): Boolean;
    { The next declaration of this name, which stands for a number. }
    function FindNumber(const Name: string; out Value: QWord): Boolean;
    { The first number in the next package of this name. }
    function FindPackage(const Name: string; out First: QWord): Boolean;
  end;

implementation

const
  OnePrefix = $01;
  BytePrefix = $0A;
  WordPrefix = $0B;
  DWordPrefix = $0C;
  QWordPrefix = $0E;
  BufferOp = #$11;
  PackageOp = #$12;
  NameOp = #$08;
  RegionOp = #$5B#$80;

  { Resource descriptors (6.4). }
  LargeItem = $80;
  SmallLengthMask = 7;
  EndTag = $79;
  FixedMemory32 = $86;
  ExtendedInterrupt = $89;

procedure TAmlScanner.Init(Code: Pointer; Size: SizeInt);
begin
  FNext := Code;
  FEnd := FNext + Size;
end;

function TAmlScanner.Fetch(Bytes: Integer): QWord;
begin
  Result := 0;
  if FEnd - FNext >= Bytes then
    Move(FNext^, Result, Bytes);
  Inc(FNext, Bytes);
end;

{ The top two bits of its first byte count the bytes that follow (20.2.4). }
procedure TAmlScanner.SkipPackageLength;
begin
  Fetch(Fetch(1) shr 6);
end;

function TAmlScanner.FetchInteger: QWord;
begin
  case Fetch(1) of
    OnePrefix: Result := 1;
    BytePrefix: Result := Fetch(1);
    WordPrefix: Result := Fetch(2);
    DWordPrefix: Result := Fetch(4);
    QWordPrefix: Result := Fetch(8);
  else
    Result := 0;
  end;
end;

function TAmlScanner.SkipPast(const Pattern: string): Boolean;
begin
  while FEnd - FNext >= Length(Pattern) do
  begin
    if (FNext^ = Ord(Pattern[1])) and (CompareByte(FNext^, Pattern[1], Length(Pattern)) = 0) then
    begin
      Inc(FNext, Length(Pattern));
      Exit(True);
    end;
    Inc(FNext);
  end;
  Result := False;
end;

function TAmlScanner.FindDevice(const HardwareId: string; out Resources: TResources): Boolean;
var
  Tag: Byte;
  Size: SizeInt;
  ItemEnd: PByte;
begin
  Resources := Default(TResources);
  if not SkipPast(HardwareId) or not SkipPast('_CRS' + BufferOp) then
    Exit(False);
  SkipPackageLength;
  FetchInteger;
  repeat
    Tag := Fetch(1);
    if Tag >= LargeItem then
      Size := Fetch(2)
    else
      Size := Tag and SmallLengthMask;
    ItemEnd := FNext + Size;
    { Before the value stand a byte of flags and, for interrupts, their count. }
    if (Tag = FixedMemory32) and (Resources.Address = 0) then
      Resources.Address := Fetch(5) shr 8
    else if (Tag = ExtendedInterrupt) and (Resources.Line = 0) then
      Resources.Line := Word(Fetch(6) shr 16);
    FNext := ItemEnd;
  until (Tag = EndTag) or (FNext >= FEnd);
  Result := Tag = EndTag;
end;

function TAmlScanner.FindRegion(const Name: string; Space: TAddressSpace; out Address: QWord): Boolean;
begin
  Result := SkipPast(RegionOp + Name + Chr(Ord(Space)));
  Address := FetchInteger;
end;

function TAmlScanner.FindNumber(const Name: string; out Value: QWord): Boolean;
begin
  Result := SkipPast(NameOp + Name);
  Value := FetchInteger;
end;

function TAmlScanner.FindPackage(const Name: string; out First: QWord): Boolean;
begin
  Result := SkipPast(Name + PackageOp);
  SkipPackageLength;
  { The count of elements. }
  Fetch(1);
  First := FetchInteger;
end;

end.
