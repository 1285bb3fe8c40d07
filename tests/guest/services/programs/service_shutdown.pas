{ A program can stop itself while its services and timers run. }
program ServiceShutdown;

uses
  Anoa.Service, GuestChecks;

procedure Tick;
begin
end;

begin
  StartService(TMicroservice, 7);
  StartService(TDatagramService, 53);
  TServiceTimer.Create(@Tick).Every(1);
  Check(not ShutdownRequested, 'no stop was asked for');
  RequestShutdown;
  WaitForShutdown;
  Check(ShutdownRequested, 'a program can stop itself');
  WriteLn('finished');
end.
