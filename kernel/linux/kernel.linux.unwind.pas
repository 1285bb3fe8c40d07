{ Backtraces through C, which keeps no frame pointers but comes with tables.

  A library's code is mapped from its file in the image, without a copy. So the page tables lead from an instruction to
  that file, whose tables can be read at any time without a fault. A backtrace gives the instruction's place in the
  image too: the host can name that without knowing where the loader has put each library. }
unit Kernel.Linux.Unwind;

{%link-when unit rtl.libc}
{$include kernel.inc}

interface

implementation

uses
  Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Arch.Unwind, Kernel.Base.CallFrames, Kernel.Base.Elf,
  Kernel.Base.Sizes, Kernel.Fs.Embedded;

function LibraryCodeInImage(Instruction: PByte): PByte;
var
  Entry: TEntry;
begin
  if PtrUInt(Instruction) >= LowHalfEnd then
    Exit(nil);
  Entry := LookUpPage(PtrUInt(Instruction));
  if not Allows(Entry, ExecuteAccess) or (Entry and EntryAddress >= PhysicalAddressInImage(@KernelDataStart)) then
    Exit(nil);
  Result := PByte(ImageBase + Entry and EntryAddress + PtrUInt(Instruction) mod PageSize);
  if Result < @ConstantsStart then
    Result := nil;
end;

function FindRuleInLibrary(Code: PByte; out Rule: TFrameRule): Boolean;
var
  Tables: TFrameTables;
  Segment, Holder, Index: PSegment;
  Header: ^TElfHeader;
  Number: Integer;
begin
  Result := False;
  if not FindEmbeddedFile(Code, Tables.Start, Tables.Finish) or not IsElfFile(Tables.Start, Tables.Finish) then
    Exit;
  Header := Pointer(Tables.Start);
  Holder := nil;
  Index := nil;
  for Number := 0 to Header^.SegmentCount - 1 do
  begin
    Segment := PSegment(Tables.Start + Header^.SegmentsOffset) + Number;
    if Segment^.Kind = PT_GNU_EH_FRAME then
      Index := Segment
    else if (Segment^.Kind = PT_LOAD) and (Code >= Tables.Start + Segment^.Offset) then
      Holder := Segment;
  end;
  if (Holder = nil) or (Index = nil) then
    Exit;
  Tables.Index := Tables.Start + Index^.Offset;
  Result := FindFrameRule(Tables, Code - (Tables.Start + Holder^.Offset) + Int64(Holder^.Address)
    - Int64(Index^.Address), Rule);
end;

{ The image has tables of its own for the entry of system calls, and for C that is linked into it. }
function FindRule(Instruction: PByte; out Rule: TFrameRule): Boolean;
var
  Tables: TFrameTables;
  Code: PByte;
begin
  Code := LibraryCodeInImage(Instruction);
  if Code <> nil then
    Exit(FindRuleInLibrary(Code, Rule));
  Tables.Start := @FrameIndexStart;
  Tables.Index := @FrameIndexStart;
  Tables.Finish := @FrameTablesEnd;
  Result := (Instruction >= @CodeStart) and FindFrameRule(Tables, Instruction - Tables.Index, Rule);
end;

function StepOutByTables(var Position: TPosition): TStep;
var
  Rule: TFrameRule;
  Cfa: Pointer;
begin
  if not FindRule(Position.Instruction, Rule) then
    Exit(NoRule);
  Result := Outermost;
  if Rule.Base = DwarfRbp then
    Cfa := Pointer(Position.Frame) + Rule.Offset
  else
    Cfa := Pointer(Position.Stack) + Rule.Offset;
  if Rule.IsIndirect then
  begin
    if not IsReadable(Cfa) then
      Exit;
    Cfa := PPointer(Cfa)^ + Rule.Addend;
  end;
  if (Rule.ReturnAddress = 0) or not IsReadable(Cfa + Rule.ReturnAddress)
    or (PPointer(Cfa + Rule.ReturnAddress)^ = nil) then
    Exit;
  if (Rule.SavedRbp <> 0) and IsReadable(Cfa + Rule.SavedRbp) then
    Position.Frame := PPointer(Cfa + Rule.SavedRbp)^;
  Position.Instruction := PPointer(Cfa + Rule.ReturnAddress)^ - 1;
  Position.Stack := Cfa;
  Result := Stepped;
end;

initialization
  InstallTableUnwinder(@LibraryCodeInImage, @StepOutByTables);
end.
