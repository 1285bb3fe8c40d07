{ A service for machines that the tests put together. With an argument it is isolated. }
program device_service;

{$modeswitch nestedprocvars}

uses
  SysUtils, Anoa.Cores, Anoa.Http, Anoa.Service, Drivers.Virtio.PacketQueue, Drivers.Virtio.Queue,
  Kernel.Base.Panics, Kernel.Net.Link.Devices, Kernel.Net.PerCore.Interfaces;

type
  TOpenedQueue = object(TPacketQueue)
    procedure Spoil;
  end;

{ QEMU stops a device that is given an empty buffer, and sets NEEDS_RESET. }
procedure TOpenedQueue.Spoil;
begin
  FSending.Add(0, 0, DeviceReads, @Self);
  FSending.Kick;
end;

function NewGuid: string;
var
  Guid: TGuid;
begin
  CreateGuid(Guid);
  Result := GuidToString(Guid);
end;

{ A number from each core, and a GUID. }
procedure Secrets(Request: THttpRequest; Response: THttpResponse);
var
  Text: string = '';
  Core: Integer;

  procedure Draw;
  begin
    Randomize;
    Text := Text + IntToStr(Random(High(Int64))) + ' ';
  end;

begin
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @Draw);
  Response.Send(Text + NewGuid);
end;

procedure Dice(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(Random(High(Int64))));
end;

procedure Echo(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Request.Body);
end;

procedure Crash(Request: THttpRequest; Response: THttpResponse);
begin
  Panic(['as asked']);
end;

procedure SpoilNic(Request: THttpRequest; Response: THttpResponse);
begin
  TOpenedQueue(Pointer(NetDevice(0)^.Queues[0])^).Spoil;
end;

begin
  Http.Get('/secrets', @Secrets);
  Http.Get('/dice', @Dice);
  Http.Post('/echo', @Echo);
  Http.Get('/crash', @Crash);
  Http.Get('/spoil', @SpoilNic);
  if ParamCount > 0 then
    Http.IsolateRequests;
  Http.Start(80);
  WaitForAddress;
  WriteLn('listening');
  Flush(Output);
  WaitForShutdown;
  WriteLn('stopped');
end.
