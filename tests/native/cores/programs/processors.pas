{ The processors are counted in whichever form the firmware lists them (ACPI 6.5, 5.2.12). }
program Processors;

uses
  Kernel.Arch.Acpi, Kernel.Arch.Layout;

const
  RootAt = 64;
  ListAt = 128;
  ControllersAt = 256;
  Narrow = #0#8#0#0#1#0#0#0;
  Wide = #9#16#0#0#1#0#0#0#3#0#0#0#0#0#0#0;
  WideAndAbsent = #9#16#0#0#2#0#0#0#2#0#0#0#0#0#0#0;

function CountIn(const Entries: string): Integer;
const
  NarrowListOffset = 16;
  FirstEntryOffset = 44;
begin
  PDWord(DirectAddress(RootAt + NarrowListOffset))^ := ListAt;
  PAcpiTable(DirectAddress(ListAt))^.Length := SizeOf(TAcpiTable) + SizeOf(DWord);
  PDWord(DirectAddress(ListAt + SizeOf(TAcpiTable)))^ := ControllersAt;
  PAcpiTable(DirectAddress(ControllersAt))^.Signature := 'APIC';
  PAcpiTable(DirectAddress(ControllersAt))^.Length := FirstEntryOffset + Length(Entries);
  Move(Entries[1], DirectAddress(ControllersAt + FirstEntryOffset)^, Length(Entries));
  ProcessorCount := 0;
  ReadFirmwareTables(RootAt);
  Result := ProcessorCount;
end;

begin
  Assert(CountIn(Narrow + Narrow) = 2);
  Assert(CountIn(Wide + Wide + Wide + WideAndAbsent) = 3, 'as Cloud Hypervisor lists them');
  Assert(CountIn(Narrow + Narrow + Wide + Wide) = 2, 'none counts twice');
  WriteLn('finished');
end.
