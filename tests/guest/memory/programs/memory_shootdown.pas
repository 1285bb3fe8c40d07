{ Once mprotect or munmap has returned, no core can use the page any more, however busy it is with it. But
  no core is disturbed for pages that were never there. }
program MemoryShootdown;

uses
  SysUtils, BaseUnix, Anoa.Cores, Kernel.Arch.Cpu, GuestChecks, Mapped;

var
  Revoked, IsDeaf, Discarded: Boolean;

procedure WriteUntilFault(Counter: Pointer);
var
  WasRevoked: Boolean;
begin
  repeat
    WasRevoked := Revoked;
    try
      InterlockedIncrement(PLongInt(Counter)^);
    except
      on EAccessViolation do
        Exit;
    end;
    Check(not WasRevoked, 'no write succeeds afterwards');
  until False;
end;

procedure Revoke;
var
  Counter: PLongInt;
  Writer: TTask;
  Round: Integer;
begin
  for Round := 1 to 100 do
  begin
    Revoked := False;
    Counter := PLongInt(Map(Page));
    Writer := Spawn(1, @WriteUntilFault, Counter);
    { The first reads find the page of zeroes, which the other core's first write replaces. }
    while Counter^ = 0 do
      Yield;
    if Odd(Round) then
      Protect(Counter, Page, PROT_READ)
    else
      FpMunmap(Counter, Page);
    Revoked := True;
    Writer.Join;
    FpMunmap(Counter, Page);
  end;
end;

{ A shootdown would have to wait until it gives up. }
procedure IgnoreInterrupts(Unused: Pointer);
var
  WereEnabled, InTime: Boolean;
  GiveUpAt: QWord;
begin
  GiveUpAt := GetTickCount64 + 20000;
  WereEnabled := DisableInterrupts;
  IsDeaf := True;
  repeat
    InTime := GetTickCount64 < GiveUpAt;
  until Discarded or not InTime;
  RestoreInterrupts(WereEnabled);
  Check(InTime, 'changing untouched pages needs no other core');
end;

procedure DiscardUntouched;
const
  MADV_DONTNEED = 4;
var
  Stack: PByte;
  Other: TTask;
begin
  Stack := Map(16 * Page);
  Stack[15 * Page] := 1;
  Other := Spawn(1, @IgnoreInterrupts);
  while not IsDeaf do
    Yield;
  CheckEqual(Advise(Stack, 15 * Page, MADV_DONTNEED), 0, 'madvise');
  CheckEqual(Protect(Stack, 15 * Page, PROT_NONE), 0, 'mprotect');
  CheckEqual(FpMunmap(Stack, 15 * Page), 0, 'munmap');
  Discarded := True;
  Other.Join;
  FpMunmap(Stack, 16 * Page);
end;

begin
  DiscardUntouched;
  RunWithoutLeaks([@Revoke]);
end.
