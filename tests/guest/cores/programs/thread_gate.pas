{ An automatic event lets one thread pass at a time, and anonymous threads free themselves. }
program ThreadGate;

uses
  cthreads, Classes, SysUtils, SyncObjs, Anoa.Cores, GuestChecks;

const
  Workers = 8;

var
  Go: TEvent;
  Passed: LongInt;

procedure PassGate;
begin
  Go.WaitFor(INFINITE);
  InterlockedIncrement(Passed);
end;

procedure ThreadsFreeThemselves;
var
  Index, Core: Integer;
begin
  Go := TEvent.Create(nil, False, False, '');
  for Index := 1 to Workers do
    TThread.CreateAnonymousThread(@PassGate).Start;
  for Index := 1 to Workers do
  begin
    Go.SetEvent;
    while Passed < Index do
      Sleep(1);
    { Any other thread that was woken has its turn before these calls. }
    for Core := 0 to CoreCount - 1 do
      CallOn(Core, @Yield);
    CheckEqual(Passed, Index, 'an automatic event lets one thread pass');
  end;
  Go.Free;
end;

begin
  RunWithoutLeaks([@ThreadsFreeThemselves]);
end.
