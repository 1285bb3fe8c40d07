{ For debug builds: a layer over the memory manager that notices a block freed twice or written past its end,
  and spoils freed and fresh memory so that using it shows. }
unit Rtl.HeapChecks;

{$include anoa.inc}
{$implicitexceptions off}

interface

procedure InstallHeapChecks;

implementation

uses
  Kernel.Console, Rtl.Faults;

const
  InUseMark = $414E4F41484541;
  FenceByte = $FD;
  FenceSize = 16;
  FreshByte = $CD;
  FreedByte = $DD;

type
  PHeader = ^THeader;
  THeader = record
    Size: PtrUInt;
    Mark: PtrUInt;
  end;

var
  Inner: TMemoryManager;

function SizeOfBlock(Block: Pointer): PtrUInt;
var
  Header: PHeader;
  Index: Integer;
begin
  Header := PHeader(Block) - 1;
  Result := Header^.Size;
  if Header^.Mark <> InUseMark then
  begin
    Log(['heap check: ', Block, ' was freed already, was never allocated, or was written before its start']);
    RaiseRunError(InvalidPointerError);
  end;
  for Index := 0 to FenceSize - 1 do
    if PByte(Block)[Result + PtrUInt(Index)] <> FenceByte then
    begin
      Log(['heap check: the block of ', Result, ' bytes at ', Block, ' was written past its end']);
      RaiseRunError(InvalidPointerError);
    end;
end;

function Allocate(Size: PtrUInt): Pointer;
var
  Header: PHeader;
begin
  if Size > High(PtrInt) then
    Exit(Inner.GetMem(Size));
  Header := Inner.GetMem(SizeOf(THeader) + Size + FenceSize);
  if Header = nil then
    Exit(nil);
  Header^.Size := Size;
  Header^.Mark := InUseMark;
  Result := Header + 1;
  FillChar(Result^, Size, FreshByte);
  FillChar(PByte(Result)[Size], FenceSize, FenceByte);
end;

function AllocateZeroed(Size: PtrUInt): Pointer;
begin
  Result := Allocate(Size);
  if Result <> nil then
    FillChar(Result^, Size, 0);
end;

function Release(Block: Pointer): PtrUInt;
begin
  if Block = nil then
    Exit(0);
  Result := SizeOfBlock(Block);
  FillChar((PHeader(Block) - 1)^, SizeOf(THeader) + Result, FreedByte);
  Inner.FreeMem(PHeader(Block) - 1);
end;

function ReleaseSized(Block: Pointer; Size: PtrUInt): PtrUInt;
begin
  Result := Release(Block);
end;

function Reallocate(var Block: Pointer; Size: PtrUInt): Pointer;
var
  Header: PHeader;
begin
  if (Block = nil) or (Size = 0) or (Size > High(PtrInt)) then
  begin
    Release(Block);
    Block := nil;
    if Size > 0 then
      Block := Allocate(Size);
  end
  else
  begin
    SizeOfBlock(Block);
    Header := PHeader(Block) - 1;
    if Inner.ReAllocMem(Header, SizeOf(THeader) + Size + FenceSize) = nil then
      Exit(nil);
    Header^.Size := Size;
    Block := Header + 1;
    FillChar(PByte(Block)[Size], FenceSize, FenceByte);
  end;
  Result := Block;
end;

procedure InstallHeapChecks;
var
  Checked: TMemoryManager;
begin
  GetMemoryManager(Inner);
  Checked := Inner;
  Checked.GetMem := @Allocate;
  Checked.AllocMem := @AllocateZeroed;
  Checked.FreeMem := @Release;
  Checked.FreeMemSize := @ReleaseSized;
  Checked.ReAllocMem := @Reallocate;
  Checked.MemSize := @SizeOfBlock;
  SetMemoryManager(Checked);
end;

end.
