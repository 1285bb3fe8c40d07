{ What the hypervisor tells a guest that it boots through PVH (Xen's public header start_info.h). }
unit Kernel.Arch.Pvh;

{$include kernel.inc}

interface

type
  TRamVisitor = procedure(Start, Finish: QWord);

  TBootInformation = record
    CommandLine: PChar;
    { What was loaded as the initial RAM disk. }
    Module: PChar;
    ModuleSize: SizeInt;
    AcpiRoot: QWord;
  end;

{ QEMU's loader copies a command line of any length into 4 KiB, behind which the start information lies. }
function IsIntact(StartInformation: QWord): Boolean;
function ReadBootInformation(StartInformation: QWord): TBootInformation;
{ Visits the whole pages of RAM that neither the image nor the boot information takes. }
procedure VisitFreeRam(Visit: TRamVisitor);

implementation

uses
  Kernel.Arch.Layout, Kernel.Base.Sizes;

type
  TStartInformation = record
    Magic, Version, Flags, ModuleCount: DWord;
    Modules, CommandLine, AcpiRoot, MemoryMap: QWord;
    MemoryMapCount: DWord;
  end;

  TModule = record
    Address, Size: QWord;
  end;

  TMemoryMapEntry = record
    Address, Size: QWord;
    Kind, Reserved: DWord;
  end;

  TRange = record
    Start, Finish: QWord;
  end;

  TTaken = (TheImage, TheMemoryMap, TheCommandLine, TheModule, BeyondTheDirectMap);

var
  Information: TStartInformation;
  Taken: array[TTaken] of TRange;

procedure Take(Part: TTaken; Start, Size: QWord);
begin
  Taken[Part].Start := Start;
  Taken[Part].Finish := Start + Size;
end;

function IsIntact(StartInformation: QWord): Boolean;
const
  Magic = $336EC578;
begin
  Result := TStartInformation(DirectAddress(StartInformation)^).Magic = Magic;
end;

function ReadBootInformation(StartInformation: QWord): TBootInformation;
var
  Module: TModule;
begin
  Information := TStartInformation(DirectAddress(StartInformation)^);
  Result := Default(TBootInformation);
  Result.AcpiRoot := Information.AcpiRoot;
  Result.CommandLine := '';
  if Information.CommandLine <> 0 then
    Result.CommandLine := DirectAddress(Information.CommandLine);
  if Information.ModuleCount > 0 then
  begin
    Module := TModule(DirectAddress(Information.Modules)^);
    Result.Module := DirectAddress(Module.Address);
    Result.ModuleSize := Module.Size;
    Take(TheModule, Module.Address, Module.Size);
  end;
  Take(TheImage, 0, PhysicalAddressInImage(@KernelDataEnd + (@ProgramDataEnd - @ProgramConstantsStart)));
  Take(TheMemoryMap, Information.MemoryMap, Information.MemoryMapCount * SizeOf(TMemoryMapEntry));
  Take(TheCommandLine, Information.CommandLine, StrLen(Result.CommandLine) + 1);
  Take(BeyondTheDirectMap, DirectMapSize, High(Int64));
end;

procedure VisitUntaken(Start, Finish: QWord; Visit: TRamVisitor);
var
  Range: TRange;
begin
  Start := RoundUp(Start, PageSize);
  Finish := RoundDown(Finish, PageSize);
  if Start >= Finish then
    Exit;
  for Range in Taken do
    if (Range.Start < Finish) and (Range.Finish > Start) then
    begin
      VisitUntaken(Start, Range.Start, Visit);
      VisitUntaken(Range.Finish, Finish, Visit);
      Exit;
    end;
  Visit(Start, Finish);
end;

procedure VisitFreeRam(Visit: TRamVisitor);
const
  Ram = 1;
var
  Map: ^TMemoryMapEntry;
  Index: Integer;
begin
  Map := DirectAddress(Information.MemoryMap);
  for Index := 0 to Integer(Information.MemoryMapCount) - 1 do
    if Map[Index].Kind = Ram then
      VisitUntaken(Map[Index].Address, Map[Index].Address + Map[Index].Size, Visit);
end;

end.
