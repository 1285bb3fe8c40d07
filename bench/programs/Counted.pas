{ HelloWorld, which also tells how long its core has worked. Under QEMU's -icount a nanosecond is an instruction.
  With an argument, its requests are isolated. }
program Counted;

uses
  SysUtils, Anoa.Http, Kernel.Sched.Loop;

procedure Hello(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send('Hello World');
end;

procedure Busy(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(BusyTimeOn(0)));
end;

begin
  Http.Get('/', @Hello);
  Http.Get('/busy', @Busy);
  if ParamCount > 0 then
    Http.IsolateRequests;
  Http.Listen(80);
end.
