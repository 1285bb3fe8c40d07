{ Virtual addresses for heap blocks and stacks. There are so many that a range is simply cut into equal slots,
  and the page tables are the only record of which are taken. }
unit Kernel.Mem.Slots;

{$include kernel.inc}

interface

{ A slot is free if its page at MarkOffset is absent. The search goes on from where the last one ended, so it is
  short, and a freed address stays unmapped for long. Returns 0 if all are taken. }
function FindFreeSlot(Start, Size, SlotSize, MarkOffset: PtrUInt; var Cursor: PtrUInt): PtrUInt;

implementation

uses
  Kernel.Arch.Paging;

function FindFreeSlot(Start, Size, SlotSize, MarkOffset: PtrUInt; var Cursor: PtrUInt): PtrUInt;
var
  Tried: PtrUInt;
  Mark: TEntry;
begin
  for Tried := 1 to Size div SlotSize do
  begin
    Result := Start + Cursor;
    Cursor := (Cursor + SlotSize) mod Size;
    Mark := LookUpPage(Result + MarkOffset);
    if (Mark = 0) or (Mark and EntrySpare <> 0) then
      Exit;
  end;
  Result := 0;
end;

end.
