{ Handlers that leave as much of a mess as they can. The argument is how many MiB of heap lie untouched. }
program IsolatedHttp;

uses
  Classes, SysUtils, SyncObjs, BaseUnix, Sockets, fphttpclient, Anoa.Cores, Anoa.Http, Anoa.Packets, Anoa.Service;

const
  TimeLimitMs = 1500;

var
  Counter: Integer = 41;
  Names: TStringList;
  Ballast: array of Byte;
  OnOtherCore: string;
  EarlySocket, Sparse: LongInt;
  Lock: TCriticalSection;
  Served: THttpCounter;
  Outside: THttpServer;

threadvar
  Own: Integer;

function State: string;
begin
  Result := Format('%d %s %d %s %s',
    [Counter, Names.CommaText, Own, OnOtherCore, DefaultFormatSettings.DecimalSeparator]);
end;

{ Holds this request until several more have made their changes, or the last one has. }
procedure AwaitLaterChanges(Last: Int64);
var
  Enough: Int64;
begin
  Enough := Served.Value + 16;
  while (Served.Value < Enough) and (Served.Value < Last) do
    Sleep(1);
end;

procedure Change(Request: THttpRequest; Response: THttpResponse);
var
  Before: string;
begin
  Before := State;
  Served.Add;
  Inc(Counter);
  Inc(Own);
  Names.Add(Request.Query['name'] + Request.Body);
  OnOtherCore := 'changed';
  DefaultFormatSettings.DecimalSeparator := ',';
  Lock.Enter;
  if Request.Query['last'] <> '' then
    AwaitLaterChanges(StrToInt(Request.Query['last']));
  Response.Header('Core', IntToStr(CurrentCore)).Send(Before + ' > ' + State);
end;

procedure Leak(Request: THttpRequest; Response: THttpResponse);
begin
  FillChar(GetMem(100000)^, 100000, 1);
  Response.Send('leaked');
end;

{ Leaves the secret, or looks for it, in fresh blocks of each size and in what lies below the stack pointer. }
procedure Rummage(Request: THttpRequest; Response: THttpResponse);
const
  Secret = $5EC2E75EC2E7;
var
  Hiding: Boolean;
  Found: Integer = 0;

  procedure Visit(Words: PInt64; Bytes: SizeInt);
  var
    Index: SizeInt;
  begin
    for Index := 0 to Bytes div 8 - 1 do
    begin
      Inc(Found, Ord(Words[Index] = Secret));
      if Hiding then
        Words[Index] := Secret;
    end;
  end;

var
  Size: SizeInt = 16;
begin
  Hiding := Request.Params['action'] = 'hide';
  while Size <= StrToInt(Request.Query['size']) do
  begin
    Visit(GetMem(Size), Size);
    Visit(Pointer(@Size) - 512 - Size, Size);
    Size := 2 * Size;
  end;
  Response.Send(IntToStr(Found));
end;

function Recurse(Depth: Integer; Allocating: Boolean): Integer;
begin
  if Allocating then
    FreeMem(GetMem(20000 + GetTickCount64 mod 2));
  Result := Recurse(Depth + 1, Allocating) + 1;
end;

procedure Nothing(Unused: Pointer);
begin
end;

procedure SpoilHeap;
var
  Block: PPointer;
begin
  Block := GetMem(3000);
  FreeMem(Block);
  Block^ := Pointer(8);
  GetMem(3000);
  GetMem(3000);
end;

{ Keeps each exception, so that at last there is no memory to raise another. }
procedure Hoard;
begin
  repeat
    try
      raise Exception.Create('kept');
    except
      AcquireExceptionObject;
      try
        repeat GetMem(16 + 16 * Random(8)) until False;
      except
      end;
    end;
  until False;
end;

{ Returns if its stack could take the last pages of the machine. }
function Descend: Integer;
var
  Room: array[1..4000] of Byte;
begin
  Room[1] := 0;
  Result := Room[1];
  if GetFPCHeapStatus.CurrHeapFree > 8 * 4096 then
    Inc(Result, Descend());
end;

procedure GrowStackWithoutMemory;
begin
  ReturnNilIfGrowHeapFails := True;
  repeat until GetMem(100000) = nil;
  Descend;
end;

procedure ReadFileInto(const Path: string; var Buffer; Count: SizeInt);
begin
  if FileRead(FileOpen(Path, fmOpenRead or fmShareDenyNone), Buffer, Count) < 0 then
    RaiseLastOSError;
end;

procedure ReadSilentPipe;
var
  Ends: TFilDes = (0, 0);
begin
  FpPipe(Ends);
  FileRead(Ends[0], Ends, 1);
end;

procedure Fail(Request: THttpRequest; Response: THttpResponse);
begin
  Inc(Counter);
  if Request.Query['started'] <> '' then
    Response.Flush;
  case Request.Params['how'] of
    'nil': PInteger(PtrUInt(Own and 0))^ := 1;
    'overflow': Recurse(0, False);
    'overflow-in-kernel': Recurse(0, True);
    'heap': SpoilHeap;
    'memory': repeat GetMem(1000) until False;
    'hoard': Hoard;
    'stack-memory': GrowStackWithoutMemory;
    'buffer': ReadFileInto('/sparse', GetMem(100000)^, 1 shl 20);
    'copies-in-kernel': ReadFileInto('/sparse', Ballast[0], Length(Ballast));
    'copies': FillChar(Ballast[0], Length(Ballast), 1);
    'loop': repeat Inc(Counter) until False;
    'loop-in-kernel': repeat FreeMem(GetMem(100000)) until False;
    'yield': repeat Yield until False;
    'sleep': Sleep(1000000);
    'read': ReadSilentPipe;
  end;
  Response.Send('survived');
end;

procedure Outlive(Request: THttpRequest; Response: THttpResponse);
begin
  try
    case Request.Params['how'] of
      'spawn': Spawn(0, @Nothing);
      'call': CallOn(0, @Nothing);
      'card': OpenCard(1);
      'queue': Default(TCard).TakeQueue;
      'thread': TThread.CreateAnonymousThread(@Yield);
      'timer': TServiceTimer.Create(@Yield);
      'socket': FpListen(EarlySocket, 1);
      'event': TSimpleEvent.Create.WaitFor(INFINITE);
      'folder': SetCurrentDir('/');
      'umask': FpUmask(0);
      'series': Http.Counter('late_total', 'Too late.');
    end;
  except
    on E: EServiceError do
      Response.Send(E.Message);
  end;
end;

procedure LeaveOpen(Request: THttpRequest; Response: THttpResponse);
var
  Text: TStringList;
begin
  FileClose(EarlySocket);
  Text := TStringList.Create;
  Text.LoadFromFile('/greeting');
  Response.Send(Format('%s %d', [Text[0], FileOpen('/greeting', fmOpenRead or fmShareDenyNone)]));
end;

procedure Fetch(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(TFPHTTPClient.SimpleGet('http://127.0.0.1:81/'));
end;

procedure Dice(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(Random(High(Int64))));
end;

procedure CountOutside(Request: THttpRequest; Response: THttpResponse);
begin
  Ballast[4096 * (Counter mod 200)] := 1;
  Response.Send(IntToStr(InterlockedIncrement(Counter)));
end;

procedure MakeText;
begin
  OnOtherCore := StringOfChar('o', 3);
end;

begin
  Names := TStringList.Create;
  Names.Add('first');
  Names.SaveToFile('/greeting');
  Sparse := FileCreate('/sparse');
  FileTruncate(Sparse, 1 shl 30);
  FileClose(Sparse);
  Own := 7;
  Lock := TCriticalSection.Create;
  SetLength(Ballast, StrToInt(ParamStr(1)) shl 20);
  CallOn(CoreCount - 1, @MakeText);
  EarlySocket := FpSocket(AF_INET, SOCK_STREAM, 0);
  Served := Http.Counter('changes_total', 'Changes.');

  Outside := THttpServer.Create;
  Outside.Get('/', @CountOutside);
  Outside.Start(81);

  Http.Get('/change', @Change);
  Http.Post('/change', @Change);
  Http.Get('/leak', @Leak);
  Http.Get('/secret/:action', @Rummage);
  Http.Get('/fail/:how', @Fail);
  Http.Get('/outlive/:how', @Outlive);
  Http.Get('/open', @LeaveOpen);
  Http.Get('/fetch', @Fetch);
  Http.Get('/dice', @Dice);
  Http.Metrics;
  Http.IsolateRequests(TimeLimitMs);
  Http.Listen(80);
  WriteLn('stopped with ', Names.CommaText);
end.
