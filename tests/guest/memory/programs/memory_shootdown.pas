{ Once mprotect or munmap has returned, no core can use the page any more, however busy it is with it. }
program MemoryShootdown;

uses
  SysUtils, BaseUnix, Anoa.Cores, GuestChecks, Mapped;

var
  Revoked: Boolean;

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

begin
  RunWithoutLeaks([@Revoke]);
end.
