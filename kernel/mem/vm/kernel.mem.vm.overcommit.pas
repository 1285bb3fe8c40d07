{ What may be promised in a program with C libraries. C cannot be given an exception when it touches a page, but malloc
  can give NULL. The pages that malloc gives back from between its blocks stay promised, since it takes them again without
  asking. They are lent to Pascal, which can be refused, but never promised a second time: two arenas would wait for
  each other. }
unit Kernel.Mem.Vm.Overcommit;

{$include kernel.inc}

interface

procedure LimitOvercommit;
{ Around a time in which the main process discards promised pages. }
procedure BeginLending;
procedure EndLending;

implementation

uses
  Kernel.Arch.Clock, Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Mem.PageTables,
  Kernel.Mem.Pressure, Kernel.Mem.Vm.Editing, Kernel.Mem.Vm.Mappings, Kernel.Mem.Vm.Spaces;

var
  IsLending, HasLent: Boolean;
  { As last counted, under the main space's lock. Since then only lending can have raised it. }
  Lent: SizeInt;
  CountedAt: TInstant;

procedure BeginLending;
begin
  IsLending := True;
end;

procedure EndLending;
begin
  HasLent := True;
  IsLending := False;
end;

procedure CountLent(var Space: TAddressSpace);
var
  Mapping: PMapping;
  Address: Int64;
begin
  HasLent := False;
  Lent := 0;
  Mapping := Space.Mappings.From(0);
  while Mapping <> nil do
  begin
    if NeedsCommit(Mapping^.Kind) then
    begin
      Address := Mapping^.Start;
      Inc(Lent, (Mapping^.Finish - Address) div PageSize);
      while NextEntry(Space.Root, Address, Mapping^.Finish) <> nil do
      begin
        Dec(Lent);
        Inc(Address, PageSize);
      end;
    end;
    Mapping := Space.Mappings.From(Mapping^.Finish);
  end;
  CountedAt := MonotonicNow;
end;

function HasRoom(var Space: TAddressSpace; Size: PtrUInt): Boolean;
const
  { A malloc that is refused asks again in several ways. }
  RecountAfter = 10 * Millisecond;
var
  Pages: SizeInt;
begin
  Inc(Size, Size div EntriesPerTable);
  Pages := Size div PageSize;
  if not MayClaim(ForProgram, Pages) then
    Exit(False);
  if Space.Origin <> nil then
    Exit(SizeInt(Size) <= Space.RoomBelowLimit());
  if IsLending or HasLent or not MayClaim(ForProgram, Pages + Lent) and (MonotonicNow >= CountedAt + RecountAfter) then
    CountLent(Space);
  Result := MayClaim(ForProgram, Pages + Lent);
end;

procedure LimitOvercommit;
begin
  HasRoomToCommit := @HasRoom;
end;

end.
