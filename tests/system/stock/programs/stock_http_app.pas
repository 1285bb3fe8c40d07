{ A server on Free Pascal's own fphttpapp, as one would write it for Linux. }
program StockHttpApp;

uses
  cthreads, BaseUnix, SysUtils, fphttpapp, httpdefs, httproute;

var
  Waiting: LongInt;
  IsStopping: Boolean;

procedure Echo(Request: TRequest; Response: TResponse);
begin
  Response.Content := Request.RouteParams['name'] + Request.Content;
end;

{ It answers only once the program has been asked to stop. }
procedure Wait(Request: TRequest; Response: TResponse);
begin
  WriteLn('waiting ', InterlockedIncrement(Waiting));
  Flush(Output);
  while not IsStopping do
    Sleep(10);
  Response.Content := 'late';
end;

procedure Stop(Signal: cint); cdecl;
begin
  IsStopping := Signal = SIGTERM;
  Application.Terminate;
end;

begin
  FpSignal(SIGTERM, @Stop);
  HTTPRouter.RegisterRoute('/echo/:name', @Echo);
  HTTPRouter.RegisterRoute('/wait', @Wait);
  Application.Port := 80;
  Application.Threaded := True;
  Application.QueueSize := 64;
  Application.AcceptIdleTimeout := 100;
  Application.Initialize;
  Application.Run;
  WriteLn('finished');
end.
