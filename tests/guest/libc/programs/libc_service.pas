{ Handlers that call C. With the argument "isolated", each runs in a copy. }
program libc_service;

{$mode objfpc}{$H+}

uses
  SysUtils, Anoa.Guest, Anoa.Http, Anoa.Service, Kernel.Arch.Context;

function __errno_location: PLongInt; cdecl; external 'c';
function strlen(Text: PChar): SizeUInt; cdecl; external 'c';
procedure CAbort; cdecl; external 'c' name 'abort';
function rand: LongInt; cdecl; external 'c';
function lrand48: Int64; cdecl; external 'c';
function getenv(Name: PChar): PChar; cdecl; external 'c';
function setenv(Name, Value: PChar; Overwrite: LongInt): LongInt; cdecl; external 'c';
function calloc(Count, Size: SizeUInt): Pointer; cdecl; external 'c';
function memset(Target: Pointer; Value: LongInt; Size: SizeUInt): Pointer; cdecl; external 'c';
procedure CFree(Block: Pointer); cdecl; external 'c' name 'free';
function usleep(Microseconds: LongWord): LongInt; cdecl; external 'c';
function sem_init(Semaphore: Pointer; IsShared, Value: LongInt): LongInt; cdecl; external 'c';
function sem_wait(Semaphore: Pointer): LongInt; cdecl; external 'c';
function sem_post(Semaphore: Pointer): LongInt; cdecl; external 'c';
function pthread_create(out Thread: PtrUInt; Attributes, Routine, Argument: Pointer): LongInt; cdecl; external 'c';
function pthread_join(Thread: PtrUInt; Value: Pointer): LongInt; cdecl; external 'c';

var
  Gate: array[1..4] of QWord;
  Waiting: LongInt;
  OwnSeed: TGuid;

procedure Wait(Request: THttpRequest; Response: THttpResponse);
begin
  InterlockedIncrement(Waiting);
  Response.Send(IntToStr(sem_wait(@Gate)));
end;

procedure CountWaiting(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(Waiting));
end;

procedure Release(Request: THttpRequest; Response: THttpResponse);
begin
  while InterlockedDecrement(Waiting) >= 0 do
    sem_post(@Gate);
end;

{ Spinning, it is preempted if it is isolated. }
procedure KeepErrno(Request: THttpRequest; Response: THttpResponse);
var
  SpinUntil: QWord;
begin
  __errno_location^ := StrToInt(Request.Params['value']);
  usleep(5000);
  SpinUntil := GetTickCount64 + 60;
  while GetTickCount64 < SpinUntil do
    strlen('spinning');
  Response.Send(IntToStr(__errno_location^));
end;

procedure Remember(Request: THttpRequest; Response: THttpResponse);
begin
  setenv('SEEN', PChar(string(getenv('SEEN')) + '+'), 1);
  Response.Send(string(getenv('SEEN')));
end;

procedure Draw(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Format('%d-%d %d-%d %s', [rand, rand, lrand48, lrand48, OwnSeed.ToString]));
end;

procedure Reseed;
begin
  CreateGuid(OwnSeed);
end;

function Idle(Unused: Pointer): Pointer; cdecl;
begin
  Result := nil;
end;

{ In a sandbox, malloc counts only what has been touched. }
procedure TakeMoreThanPromised;
var
  Blocks: array[1..256] of Pointer;
  Index: Integer;
begin
  for Index := 1 to High(Blocks) do
    Blocks[Index] := calloc(1, 256 shl 10);
  for Index := 1 to High(Blocks) do
    memset(Blocks[Index], 1, 256 shl 10);
end;

procedure AbortInCoroutine;
const
  Size = 64 shl 10;
begin
  CallOnStack(calloc(1, Size) + Size, TCRoutine(@CAbort), nil);
end;

procedure TellFree(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(FreeMemoryBytes));
end;

procedure Fail(Request: THttpRequest; Response: THttpResponse);
var
  Thread: PtrUInt;
begin
  case Request.Params['how'] of
    'fault': strlen(nil);
    'abort': CAbort;
    'coroutine': AbortInCoroutine;
    'wait': sem_wait(@Gate);
    'greed': TakeMoreThanPromised;
    'thread': Response.Send(IntToStr(pthread_create(Thread, nil, @Idle, nil)));
  end;
end;

function UseErrno(Unused: Pointer): PtrInt;
begin
  CFree(calloc(1, 100));
  Result := __errno_location^;
end;

procedure Churn(Request: THttpRequest; Response: THttpResponse);
var
  Thread: PtrUInt;
  Round: Integer;
begin
  for Round := 1 to 500 do
  begin
    WaitForThreadTerminate(BeginThread(@UseErrno), 0);
    if pthread_create(Thread, nil, @Idle, nil) = 0 then
      pthread_join(Thread, nil);
  end;
  Response.Send(IntToStr(FreeMemoryBytes));
end;

{ Leaves most of the guest's memory free inside malloc, behind a block that is in use. }
procedure Hoard(Request: THttpRequest; Response: THttpResponse);
const
  BlockSize = 60000;
var
  Blocks: array of Pointer = nil;
  Index: Integer;
begin
  SetLength(Blocks, FreeMemoryBytes * 2 div 3 div BlockSize);
  for Index := 0 to High(Blocks) do
    Blocks[Index] := memset(calloc(1, BlockSize), 1, BlockSize);
  for Index := 0 to High(Blocks) do
    if Index mod 50 <> 49 then
      CFree(Blocks[Index]);
  Response.Send(IntToStr(Length(Blocks) * BlockSize));
end;

procedure AllocateInC(Request: THttpRequest; Response: THttpResponse);
var
  Block: Pointer;
begin
  Block := calloc(1, StrToInt(Request.Params['bytes']));
  Response.Send(BoolToStr(Block <> nil, 'granted', 'refused'));
  CFree(Block);
end;

procedure Allocate(Request: THttpRequest; Response: THttpResponse);
begin
  FreeMem(GetMem(StrToInt(Request.Params['bytes'])));
end;

begin
  sem_init(@Gate, 0, 0);
  OnFreshCopy(@Reseed);
  Http.Get('/wait', @Wait);
  Http.Get('/waiting', @CountWaiting);
  Http.Get('/release', @Release);
  Http.Get('/errno/:value', @KeepErrno);
  Http.Get('/remember', @Remember);
  Http.Get('/draw', @Draw);
  Http.Get('/fail/:how', @Fail);
  Http.Get('/free', @TellFree);
  Http.Get('/churn', @Churn);
  Http.Get('/hoard', @Hoard);
  Http.Get('/calloc/:bytes', @AllocateInC);
  Http.Get('/allocate/:bytes', @Allocate);
  if ParamStr(1) = 'isolated' then
    Http.IsolateRequests;
  Http.Listen(80);
end.
