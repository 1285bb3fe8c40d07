{ Tells the date, from a sandbox. Meanwhile all cores check that no reading of the clock is older than one before it. }
program CoreTimekeeping;

uses
  SysUtils, Anoa.Cores, Anoa.Guest, Anoa.Http, GuestChecks;

var
  Shared: Int64;

procedure CompareClocks(Unused: Pointer);
var
  Earlier, Own: Int64;
  Round: Integer;
begin
  repeat
    for Round := 1 to 1000 do
    begin
      Earlier := Shared;
      Own := MonotonicNs;
      Check(Own >= Earlier, 'the clock never runs backwards');
      Shared := Own;
    end;
    Sleep(5);
  until False;
end;

procedure TellDate(Request: THttpRequest; Response: THttpResponse);
begin
  Sleep(1);
  Response.Send(IntToStr(UnixTimeNs));
end;

var
  Core: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    Spawn(Core, @CompareClocks);
  Http.Get('/', @TellDate);
  Http.IsolateRequests(600000);
  Http.Listen(80);
end.
