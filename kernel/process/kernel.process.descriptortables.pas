{ Which file each descriptor stands for. Each slot is claimed by itself, so cores that use different descriptors never
  meet. A copy of a snapshot's table holds only its own changes, so it costs nothing to make or to restore. }
unit Kernel.Process.DescriptorTables;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Sizes, Kernel.Process.Files;

const
  MaxDescriptors = 4096;
  { In a snapshot, stands for a socket. Those stay with the main process: a conversation cannot be copied.
    A copy has nothing to close there, and the number stays taken. }
  Withheld = POpenFile(3);

type
  PSlot = ^POpenFile;
  TSlots = array[0..MaxDescriptors - 1] of POpenFile;

  { All zeroes is an empty table. }
  PDescriptorTable = ^TDescriptorTable;
  TDescriptorTable = record
  strict private const
    SlotsPerPage = PageSize div SizeOf(POpenFile);
  strict private
    FPages: array[0..MaxDescriptors div SlotsPerPage - 1] of PSlot;
    FHasPages: Boolean;
    FFootprint: SizeInt;
    procedure Account(Former, Present: POpenFile);
    function FindSlot(Descriptor: LongInt): PSlot;
    function MakeSlot(Descriptor: LongInt): PSlot;
    function Resolve(Descriptor: LongInt; Held: POpenFile): POpenFile;
  public
    { The snapshot's table, which shows through wherever this one has not been changed. }
    Origin: PDescriptorTable;
    { Set once the process has used record locks. Hears of each file that it closes, and with nil of its end. }
    OnClose: procedure(Table: PDescriptorTable; OpenFile: POpenFile);
    { Gives an empty table room for all slots, which otherwise comes a page at a time. It must not be cleared. }
    procedure UseRoom(var Room: TSlots);
    { Descriptors are from 0 to MaxDescriptors - 1. These two take over the caller's reference if they succeed. }
    function Add(OpenFile: POpenFile; Lowest: LongInt): TResult;
    { OpenFile may be nil, which closes the descriptor. Gives -EBADF if that was not open. May wait. }
    function Replace(Descriptor: LongInt; OpenFile: POpenFile): TResult;
    { Nil, Withheld, or the file with a reference that the caller releases. }
    function Acquire(Descriptor: LongInt): POpenFile;
    { FD_CLOEXEC, which a descriptor loses when it is replaced. }
    function ClosesOnExec(Descriptor: LongInt): Boolean;
    function SetCloseOnExec(Descriptor: LongInt; Wanted: Boolean): TResult;
    { Fills an empty table, while no other core uses this one. False if memory has run out. }
    function Freeze(var Snapshot: TDescriptorTable): Boolean;
    { Closes all that it has of its own. May wait. }
    procedure Clear;
    { Of a copy: about how much of the kernel's memory the files that it has opened take. }
    property Footprint: SizeInt read FFootprint;
  end;

implementation

uses
  Kernel.Arch.Cpu, Kernel.Mem.Pages;

const
  { Stands in a slot for a few instructions, so that no core frees a file that another is about to retain. }
  Claimed = POpenFile(1);
  { Hides the snapshot's file. }
  Closed = POpenFile(2);
  { Is added to a file's address, which is aligned. }
  CloseOnExecBit = 4;

function IsFile(Held: POpenFile): Boolean; inline;
begin
  Result := PtrUInt(Held) > PtrUInt(Withheld);
end;

function FileOf(Held: POpenFile): POpenFile; inline;
begin
  Result := POpenFile(PtrUInt(Held) and not PtrUInt(CloseOnExecBit));
end;

{ What the slot held. The caller gives the slot up by storing into it. }
function Claim(Slot: PSlot): POpenFile;
begin
  repeat
    Result := InterlockedExchange(Pointer(Slot^), Claimed);
    if Result <> Claimed then
      Exit;
    Pause;
  until False;
end;

function FootprintOf(Held: POpenFile): SizeInt;
const
  { A socket comes with a connection, and with what the network leaves it of its buffers when memory is short. }
  Footprints: array[Boolean] of SizeInt = (512, 16 * KiB);
begin
  Result := 0;
  if IsFile(Held) then
    Result := Footprints[FileOf(Held)^.Kind = SocketFile];
end;

procedure TDescriptorTable.Account(Former, Present: POpenFile);
begin
  if Origin <> nil then
    Inc(FFootprint, FootprintOf(Present) - FootprintOf(Former));
end;

procedure TDescriptorTable.UseRoom(var Room: TSlots);
var
  Page: Integer;
begin
  for Page := Low(FPages) to High(FPages) do
    FPages[Page] := @Room[Page * SlotsPerPage];
end;

function TDescriptorTable.FindSlot(Descriptor: LongInt): PSlot;
begin
  Result := FPages[Descriptor div SlotsPerPage];
  if Result <> nil then
    Inc(Result, Descriptor mod SlotsPerPage);
end;

function TDescriptorTable.MakeSlot(Descriptor: LongInt): PSlot;
var
  Page: Pointer;
begin
  Result := FindSlot(Descriptor);
  if Result <> nil then
    Exit;
  Page := AllocatePage;
  if Page = nil then
    Exit;
  FillChar(Page^, PageSize, 0);
  if InterlockedCompareExchange(Pointer(FPages[Descriptor div SlotsPerPage]), Page, nil) <> nil then
    FreePage(Page);
  FHasPages := True;
  Result := FindSlot(Descriptor);
end;

{ What a slot's contents stand for. }
function TDescriptorTable.Resolve(Descriptor: LongInt; Held: POpenFile): POpenFile;
begin
  Result := Held;
  if Held = Closed then
    Result := nil
  else if (Held = nil) and (Origin <> nil) and (Origin^.FindSlot(Descriptor) <> nil) then
    Result := Origin^.FindSlot(Descriptor)^;
end;

function TDescriptorTable.Add(OpenFile: POpenFile; Lowest: LongInt): TResult;
var
  Descriptor: LongInt;
  Slot: PSlot = nil;
  Held: POpenFile;
begin
  for Descriptor := Lowest to MaxDescriptors - 1 do
  begin
    if (Slot = nil) or (DWord(Descriptor) mod SlotsPerPage = 0) then
      Slot := MakeSlot(Descriptor)
    else
      Inc(Slot);
    if Slot = nil then
      Exit(-ENOMEM);
    Held := Slot^;
    if not IsFile(Held) and (Resolve(Descriptor, Held) = nil)
      and (InterlockedCompareExchange(Pointer(Slot^), OpenFile, Held) = Held) then
    begin
      Account(nil, OpenFile);
      Exit(Descriptor);
    end;
  end;
  Result := -EMFILE;
end;

function TDescriptorTable.Replace(Descriptor: LongInt; OpenFile: POpenFile): TResult;
var
  Slot: PSlot;
  Former, Replaced: POpenFile;
begin
  Slot := MakeSlot(Descriptor);
  if Slot = nil then
    Exit(-ENOMEM);
  if (OpenFile = nil) and (Resolve(Descriptor, Slot^) = Withheld) then
    Exit(Success);
  Former := Claim(Slot);
  Replaced := FileOf(Resolve(Descriptor, Former));
  Result := Success;
  if (OpenFile = nil) and (Replaced = nil) then
    Result := -EBADF;
  if (OpenFile = nil) and (Origin <> nil) then
    OpenFile := Closed;
  Slot^ := OpenFile;
  Account(Former, OpenFile);
  if Assigned(OnClose) and IsFile(Replaced) then
    OnClose(@Self, Replaced);
  if IsFile(Former) then
    FileOf(Former)^.Release;
end;

function TDescriptorTable.Acquire(Descriptor: LongInt): POpenFile;
var
  Slot: PSlot;
  Held: POpenFile = nil;
begin
  Slot := FindSlot(Descriptor);
  if Slot <> nil then
    Held := Claim(Slot);
  Result := FileOf(Resolve(Descriptor, Held));
  if IsFile(Result) then
    Result^.Retain;
  if Slot <> nil then
    Slot^ := Held;
end;

function TDescriptorTable.ClosesOnExec(Descriptor: LongInt): Boolean;
var
  Slot: PSlot;
  Held: POpenFile = nil;
begin
  Slot := FindSlot(Descriptor);
  if Slot <> nil then
  begin
    Held := Claim(Slot);
    Slot^ := Held;
  end;
  Result := PtrUInt(Resolve(Descriptor, Held)) and CloseOnExecBit <> 0;
end;

function TDescriptorTable.SetCloseOnExec(Descriptor: LongInt; Wanted: Boolean): TResult;
var
  Slot: PSlot;
  Held, OpenFile: POpenFile;
begin
  Slot := MakeSlot(Descriptor);
  if Slot = nil then
    Exit(-ENOMEM);
  Held := Claim(Slot);
  OpenFile := FileOf(Resolve(Descriptor, Held));
  Result := -EBADF;
  if IsFile(OpenFile) then
  begin
    { The snapshot's slot must stay as it is, so the copy takes a reference of its own. }
    if not IsFile(Held) then
    begin
      OpenFile^.Retain;
      Account(nil, OpenFile);
    end;
    Held := Pointer(OpenFile) + Ord(Wanted) * CloseOnExecBit;
    Result := Success;
  end;
  Slot^ := Held;
end;

function TDescriptorTable.Freeze(var Snapshot: TDescriptorTable): Boolean;
var
  Descriptor: LongInt;
  Slot: PSlot;
begin
  for Descriptor := 0 to MaxDescriptors - 1 do
    if (FindSlot(Descriptor) <> nil) and IsFile(FindSlot(Descriptor)^) then
    begin
      Slot := Snapshot.MakeSlot(Descriptor);
      if Slot = nil then
        Exit(False);
      Slot^ := FindSlot(Descriptor)^;
      if FileOf(Slot^)^.Kind = SocketFile then
        Slot^ := Withheld
      else
        FileOf(Slot^)^.Pin;
    end;
  Result := True;
end;

procedure TDescriptorTable.Clear;
var
  Page, Index: Integer;
begin
  if Assigned(OnClose) then
    OnClose(@Self, nil);
  OnClose := nil;
  if not FHasPages then
    Exit;
  FHasPages := False;
  FFootprint := 0;
  for Page := Low(FPages) to High(FPages) do
    if FPages[Page] <> nil then
    begin
      for Index := 0 to SlotsPerPage - 1 do
        if IsFile(FPages[Page][Index]) then
          FileOf(FPages[Page][Index])^.Release;
      FreePage(FPages[Page]);
      FPages[Page] := nil;
    end;
end;

end.
