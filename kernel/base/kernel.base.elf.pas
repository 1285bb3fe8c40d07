{ The headers of an ELF file (System V ABI, chapters 4 and 5). }
unit Kernel.Base.Elf;

{$include kernel.inc}

interface

const
  { The kinds of segment, and their flags. }
  PT_LOAD = 1;
  PT_DYNAMIC = 2;
  PT_INTERP = 3;
  PT_GNU_EH_FRAME = $6474E550;
  PT_GNU_STACK = $6474E551;
  PF_X = 1;
  PF_W = 2;
  PF_R = 4;

type
  TElfHeader = record
    Identity: array[1..24] of Byte;
    Entry, SegmentsOffset, SectionsOffset: QWord;
    Flags: DWord;
    HeaderSize, SegmentSize, SegmentCount: Word;
  end;

  PSegment = ^TSegment;
  TSegment = record
    Kind, Flags: DWord;
    Offset, Address, PhysicalAddress, FileSize, MemorySize, Alignment: QWord;
  end;

{ Whether the bytes start as an ELF file does, and hold its table of segments. }
function IsElfFile(Start, Finish: PByte): Boolean;

implementation

function IsElfFile(Start, Finish: PByte): Boolean;
const
  Magic = $464C457F;
var
  Header: ^TElfHeader absolute Start;
  Size: QWord;
begin
  Size := Finish - Start;
  Result := (Size >= SizeOf(TElfHeader)) and (PDWord(Start)^ = Magic) and (Header^.SegmentsOffset <= Size)
    and (Header^.SegmentCount <= (Size - Header^.SegmentsOffset) div SizeOf(TSegment));
end;

end.
