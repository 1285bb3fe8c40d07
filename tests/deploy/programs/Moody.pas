{ A service that hangs, falls ill or is busy on request. It has /healthz only if HEALTH is set. }
program Moody;

uses
  SysUtils, Anoa.Cores, Anoa.Guest, Anoa.Http;

var
  Mood: string = 'well';

procedure SpinForEver;
begin
  if Mood = 'deaf' then
  asm
    cli
  end;
  repeat
  until False;
end;

procedure Spin(Request: THttpRequest; Response: THttpResponse);
begin
  if CurrentCore = CoreCount - 1 then
  begin
    WriteLn('spinning');
    SpinForEver;
  end;
end;

procedure Work(Request: THttpRequest; Response: THttpResponse);
var
  Done: Int64;
begin
  Done := MonotonicNs + StrToInt64(Request.Params['ms']) * 1000000;
  repeat
  until MonotonicNs > Done;
end;

procedure SetMood(Request: THttpRequest; Response: THttpResponse);
begin
  Mood := Request.Params['mood'];
end;

procedure ShowMood(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Mood);
end;

procedure Health(Request: THttpRequest; Response: THttpResponse);
begin
  WriteLn('asked while ', Mood);
  case Mood of
    'ill': Response.Status(500);
    'overloaded': Response.Status(503).Header('Retry-After', '1');
    'deadlocked': Sleep(600000);
  end;
end;

begin
  Http.Get('/', @ShowMood);
  Http.Get('/become/:mood', @SetMood);
  Http.Get('/spin', @Spin);
  Http.Get('/work/:ms', @Work);
  if GetEnvironmentVariable('HEALTH') <> '' then
    Http.Get('/healthz', @Health);
  Http.Listen(80);
  WriteLn('finished');
end.
