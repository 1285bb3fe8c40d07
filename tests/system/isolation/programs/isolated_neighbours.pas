{ Bad neighbours and good ones. The arguments are the limits of time and memory. Port 81 is not isolated. }
program IsolatedNeighbours;

{$assertions on}
{$modeswitch nestedprocvars}

uses
  Classes, SysUtils, BaseUnix, Sockets, Syscall, fphttpclient, Anoa.Cores, Anoa.Guest, Anoa.Http;

const
  MiB = 1 shl 20;

var
  Arrived, Released: THttpCounter;
  Ballast: array of Byte;
  Outside: THttpServer;

function Number(Request: THttpRequest): Integer;
begin
  Result := StrToInt(Request.Query['n']);
end;

{ Time }

procedure Nap(Request: THttpRequest; Response: THttpResponse);
begin
  Arrived.Add;
  Sleep(Number(Request));
  Response.Send('woke');
end;

procedure Fetch(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(TFPHTTPClient.SimpleGet('http://127.0.0.1:81/nap?n=' + Request.Query['n']));
end;

procedure LookAtFiles(Request: THttpRequest; Response: THttpResponse);
var
  Round: Integer;
begin
  Arrived.Add;
  for Round := 1 to Number(Request) div 10 do
  begin
    DirectoryExists('/tmp');
    Sleep(10);
  end;
  Response.Send('woke');
end;

procedure HoldFirstCore(Request: THttpRequest; Response: THttpResponse);

  procedure Hold;
  var
    Finish: Int64;
  begin
    Finish := MonotonicNs + Number(Request) * Int64(1000000);
    repeat until MonotonicNs >= Finish;
  end;

begin
  CallOn(0, @Hold);
  Response.Send('held');
end;

procedure Spin(Request: THttpRequest; Response: THttpResponse);
var
  Room: array[1..100000] of Byte;
  How: string;
  Before: Int64;
begin
  How := Request.Params['how'];
  Before := Released.Value;
  Arrived.Add;
  while Released.Value = Before do
    case How of
      'fill': FillChar(Room, SizeOf(Room), 1);
      'heap': FreeMem(GetMem(100000));
      'call': DirectoryExists('/tmp');
      'sleep': Sleep(20);
    end;
  Response.Send('released');
end;

procedure Release(Request: THttpRequest; Response: THttpResponse);
begin
  Released.Add;
end;

{ It keeps values in all kinds of registers, and spends its time in the program, the system unit and the kernel. }
procedure Compute(Request: THttpRequest; Response: THttpResponse);
var
  Wide: Extended = 1;
  Narrow: Double = 1;
  Text: string = '';
  Round, Step: Integer;
begin
  for Round := 1 to Number(Request) do
  begin
    for Step := 1 to 50 do
    begin
      Wide := (Wide * 3 + Step) / (Wide + Round / 7) + Sqrt(Wide + Step) / (Wide + 2);
      Narrow := Narrow / 3 + Wide;
    end;
    Text := Copy(Text, 1 + Length(Text) div 20000, MaxInt) + IntToStr(Trunc(Narrow * 1000) mod 10);
  end;
  Response.Send(Format('%.15g %.15g %s', [Wide, Narrow, Text]));
end;

procedure Download(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(StringOfChar('x', Number(Request)));
end;

procedure SendEvents(Request: THttpRequest; Response: THttpResponse);
begin
  while Response.Connected do
  begin
    Response.SendEvent('tick');
    Sleep(500);
  end;
end;

procedure WriteForEver(Request: THttpRequest; Response: THttpResponse);
begin
  repeat
    Response.Write('0123456789');
  until False;
end;

{ Memory }

function MapAnywhere(Size: SizeInt; Protection: LongInt; Flags: LongInt = 0): PByte;
begin
  Result := FpMmap(nil, Size, Protection, MAP_PRIVATE or MAP_ANONYMOUS or Flags, -1, 0);
end;

function Descend(Pages: Integer): Integer;
var
  Room: array[1..4000] of Byte;
begin
  FillChar(Room, SizeOf(Room), 0);
  Result := Room[1];
  if Pages > 0 then
    Inc(Result, Descend(Pages - 1));
end;

procedure FillPipes(Count: Integer);
var
  Ends: TFilDes = (0, 0);
  Index: Integer;
begin
  for Index := 1 to Count do
    if FpPipe(Ends) = 0 then
      FileWrite(Ends[1], Ballast[0], 65536);
end;

{ Takes about so many KiB. }
procedure Take(const How: string; KiB: SizeInt);
const
  MAP_POPULATE = $8000;
  MADV_DONTNEED = 4;
var
  Bytes, Index: SizeInt;
  Start: PByte;
begin
  Bytes := KiB * 1024;
  case How of
    'heap': GetMem(Bytes);
    'blocks':
      for Index := 1 to KiB do
        GetMem(1000);
    'mapping': FillChar(MapAnywhere(Bytes, PROT_WRITE)^, Bytes, 1);
    'populated': MapAnywhere(Bytes, PROT_WRITE, MAP_POPULATE);
    'tables':
      for Index := 1 to KiB div 4 do
        Inc(Bytes, MapAnywhere(2 * MiB, PROT_READ)^);
    'mappings':
      for Index := 1 to KiB * 16 do
        MapAnywhere(4096, Index mod 2);
    'copies': FillChar(Ballast[0], Bytes, 1);
    'zeroes':
      begin
        Start := Align(@Ballast[0], 4096);
        Do_SysCall(syscall_nr_madvise, TSysParam(Start), Bytes, MADV_DONTNEED);
      end;
    'stack': Descend(KiB div 4);
    'file': FileWrite(FileCreate('/tmp/taken'), Ballast[0], Bytes);
    'pipes': FillPipes(KiB div 64);
    'sockets':
      for Index := 1 to KiB div 16 do
        FpSocket(AF_INET, SOCK_STREAM, 0);
  end;
end;

procedure TakeOnce(Request: THttpRequest; Response: THttpResponse);
begin
  Take(Request.Params['how'], Number(Request));
  Response.Send('taken');
end;

procedure RemoveFile(Request: THttpRequest; Response: THttpResponse);
begin
  DeleteFile('/tmp/taken');
end;

{ Takes and gives back many times its limit, and is refused more than once. }
procedure Churn(Request: THttpRequest; Response: THttpResponse);
var
  Round, Handle: Integer;
  Refusals: Integer = 0;
  Blocks: PPointer = nil;
  Block: PPointer;
begin
  for Round := 1 to 20 do
  begin
    Block := Pointer(MapAnywhere(MiB div 4, PROT_WRITE));
    FillChar(Block^, MiB div 4, 1);
    FpMunmap(Block, MiB div 4);
    Handle := FileCreate('/tmp/taken');
    FileWrite(Handle, Ballast[0], MiB div 4);
    FileClose(Handle);
    DeleteFile('/tmp/taken');
    try
      repeat
        Block := GetMem(1000);
        Block^ := Blocks;
        Blocks := Block;
      until False;
    except
      on EOutOfMemory do
        Inc(Refusals);
    end;
    while Blocks <> nil do
    begin
      Block := Blocks;
      Blocks := Block^;
      FreeMem(Block);
    end;
  end;
  Response.Send(IntToStr(Refusals));
end;

{ Takes all that it is given, and keeps it until it is released. }
procedure Hoard(Request: THttpRequest; Response: THttpResponse);
var
  Before: Int64;
  Taken: SizeInt = 0;
  ForReply: Pointer;
begin
  Before := Released.Value;
  ForReply := GetMem(100000);
  ReturnNilIfGrowHeapFails := True;
  while GetMem(60000) <> nil do
    Inc(Taken, 60000);
  Arrived.Add;
  while Released.Value = Before do
    Sleep(10);
  FreeMem(ForReply);
  Response.Send(IntToStr(Taken));
end;

procedure ReportFree(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(FreeMemoryBytes div 1024));
end;

procedure ReportCores(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(CoreCount));
end;

procedure ReportArrived(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(Arrived.Value));
end;

{ Ends }

procedure SayGoodbye;
begin
  WriteLn('exit procedure in process ', FpGetPid);
end;

procedure Overrun(Count: SizeInt; Value: Byte);
var
  Room: array[1..16] of Byte;
begin
  FillChar(Room, Count, Value);
end;

procedure Quit(Request: THttpRequest; Response: THttpResponse);
begin
  AddExitProc(@SayGoodbye);
  try
    case Request.Params['how'] of
      'halt': Halt(3);
      'halt0': Halt;
      'runerror': RunError(201);
      'error': Error(reRangeError);
      'endthread': EndThread(4);
      'exit': FpExit(5);
      'exit_group': Do_SysCall(syscall_nr_exit_group, 6);
      'assert': Assert(False, 'as asked');
      'bare-assert':
        begin
          AssertErrorProc := @SysAssert;
          Assert(False);
        end;
      'overrun': Overrun(Number(Request), $41);
      'overrun0': Overrun(Number(Request), 0);
    end;
  finally
    Response.Header('Unwound', 'yes');
  end;
end;

begin
  SetLength(Ballast, 4 * MiB);
  Arrived := Http.Counter('arrived_total', 'Handlers that have begun.');
  Released := Http.Counter('released_total', 'Releases.');
  AddExitProc(@SayGoodbye);

  Outside := THttpServer.Create;
  Outside.Get('/nap', @Nap);
  Outside.Get('/hold', @HoldFirstCore);
  Outside.Get('/compute', @Compute);
  Outside.Get('/release', @Release);
  Outside.Get('/remove', @RemoveFile);
  Outside.Get('/free', @ReportFree);
  Outside.Get('/cores', @ReportCores);
  Outside.Get('/arrived', @ReportArrived);
  Outside.Start(81);

  Http.Get('/nap', @Nap);
  Http.Get('/fetch', @Fetch);
  Http.Get('/files', @LookAtFiles);
  Http.Get('/spin/:how', @Spin);
  Http.Get('/compute', @Compute);
  Http.Get('/download', @Download);
  Http.Get('/events', @SendEvents);
  Http.Get('/endless', @WriteForEver);
  Http.Get('/take/:how', @TakeOnce);
  Http.Get('/churn', @Churn);
  Http.Get('/hoard', @Hoard);
  Http.Get('/quit/:how', @Quit);
  Http.Health;
  Http.IsolateRequests(StrToInt(ParamStr(1)), StrToInt(ParamStr(2)));
  Http.Listen(80);
end.
