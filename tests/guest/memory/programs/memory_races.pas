{ Cores that touch the same pages first, and pass them to calls, while one of them discards and unmaps its own. }
program MemoryRaces;

uses
  BaseUnix, Anoa.Cores, GuestChecks, Mapped;

const
  Pages = 1000;

var
  Common: PByte;

procedure Work(Unused: Pointer);
var
  Index: Integer;
  Own: PByte;
begin
  for Index := 0 to Pages - 1 do
  begin
    if Common[Index * Page + 8] = 0 then
      InterlockedIncrement(PLongInt(Common + Index * Page)^);
    if Index mod 20 = 0 then
    begin
      Own := Map(3 * Page);
      Check(FpGetCwd(PChar(Own + Page - 1), Page) <> nil, 'a call fills pages that were never touched');
      CheckEqual(PChar(Own + Page - 1), '/', 'with the right bytes');
      FpMunmap(Own, 3 * Page);
    end;
  end;
end;

procedure Race;
var
  Tasks: array of TTask = nil;
  Index: Integer;
begin
  Common := Map(Pages * Page);
  SetLength(Tasks, CoreCount);
  for Index := High(Tasks) downto 0 do
    Tasks[Index] := Spawn(Index, @Work);
  for Index := 0 to High(Tasks) do
    Tasks[Index].Join;
  for Index := 0 to Pages - 1 do
    CheckEqual(PLongInt(Common + Index * Page)^, CoreCount, 'no write is lost');
  FpMunmap(Common, Pages * Page);
end;

begin
  RunWithoutLeaks([@Race]);
end.
