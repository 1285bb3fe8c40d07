{ The stock units that call libc, beside the three that Anoa stands in for. }
program RtlStockWithLibc;

uses
  cmem, cthreads, cwstring, clocale, BaseUnix, Classes, dl, dynlibs, iconvenc, initc, pthreads, SysUtils, unixcp,
  GuestChecks;

function strdup(Text: PChar): PChar; cdecl; external 'c';
function malloc_usable_size(Block: Pointer): SizeUInt; cdecl; external 'c';
function chdir(Path: PChar): LongInt; cdecl; external 'c';
procedure FreeInC(Block: Pointer); cdecl; external 'c' name 'free';

function Doubled(Argument: Pointer): Pointer; cdecl;
begin
  Result := Pointer(StrToInt(IntToStr(PtrUInt(Argument))) * 2);
end;

procedure CheckBlocks;
var
  Block: Pointer;
begin
  Block := cmem.ReAlloc(cmem.Malloc(10), 1000);
  Check(malloc_usable_size(Block) - 1000 < 32, 'cmem''s blocks are C''s');
  FreeInC(Block);
  FreeInC(CAlloc(3, 5));
  cmem.Free(strdup('from C'));
end;

procedure CheckLibraries;
var
  Handle: TLibHandle;
begin
  Handle := LoadLibrary('libpthread.so.0');
  Check(GetProcAddress(Handle, 'pthread_kill') = dlsym(RTLD_DEFAULT, 'pthread_kill'), 'dynlibs and dl agree');
  Check(Assigned(GetProcAddress(Handle, 'strlen')) and FreeLibrary(Handle), 'a library opens and closes');
  Check((LoadLibrary('libnone.so') = NilHandle) and (Pos('libnone.so', GetLoadErrorStr) > 0), 'a missing library');
  Check((chdir('/none') < 0) and (FpGetCErrno = ESysENOENT), 'initc reads C''s errno');
end;

procedure CheckThreads;
var
  Thread: pthread_t;
  Answer: Pointer;
begin
  CheckEqual(pthread_create(@Thread, nil, @Doubled, Pointer(21)), 0, 'pthread_create');
  CheckEqual(pthread_join(Thread, @Answer), 0, 'pthread_join');
  CheckEqual(PtrUInt(Answer), 42, 'Pascal''s strings on a thread of C');
end;

function OwnPosixId(Target: Pointer): PtrInt;
begin
  PPtrUInt(Target)^ := pthread_self;
  Result := Ord((GetCurrentThreadId = pthread_self) and (ThreadID = pthread_self));
end;

{ Some threads have ended before they are waited for, and keep their ids all the same. }
procedure CheckThreadIds;
var
  Ids, Seen: array[1..8] of TThreadID;
  Round, Index: Integer;
begin
  Check((MainThreadID = pthread_self) and (GetCurrentThreadId = MainThreadID), 'the main thread''s id');
  for Round := 1 to 20 do
  begin
    for Index := Low(Ids) to High(Ids) do
    begin
      Ids[Index] := BeginThread(@OwnPosixId, @Seen[Index]);
      ThreadSwitch;
    end;
    for Index := Low(Ids) to High(Ids) do
      Check((WaitForThreadTerminate(Ids[Index], 0) = 1) and (Seen[Index] = Ids[Index]), 'an id is a pthread_t');
  end;
end;

procedure CheckText;
var
  Converted: string;
  Western: RawByteString;
begin
  Converted := '';
  CheckEqual(Iconvert(#$A3, Converted, 'ISO-8859-2', 'UTF-8'), 0, 'iconv');
  CheckEqual(Converted, #$C5#$81, 'Latin-2 by iconv');
  Western := #$80;
  SetCodePage(Western, 1252, False);
  CheckEqual(Ord(UnicodeString(Western)[1]), $20AC, 'Windows-1252 by the string manager');
  CheckEqual(GetCodePageByName('UTF-8'), CP_UTF8, 'unixcp');
  CheckEqual(DefaultSystemCodePage, CP_UTF8, 'the code page');
  CheckEqual(AnsiUpperCase(#$C3#$A9), #$C3#$89, 'letter case');
  CheckEqual(FormatDateTime('mmmm', 0) + FloatToStr(1.5), 'December1.5', 'the locale C');
end;

begin
  CheckBlocks;
  CheckLibraries;
  CheckThreads;
  CheckThreadIds;
  CheckText;
  WriteLn('finished');
end.
