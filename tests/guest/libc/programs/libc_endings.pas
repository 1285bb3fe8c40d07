{ Ends in the way that its argument names. }
program libc_endings;

{$mode objfpc}{$H+}

uses
  SysUtils, dynlibs;

function strlen(Text: PChar): SizeUInt; cdecl; external 'c';
procedure CAbort; cdecl; external 'c' name 'abort';
procedure CExit(Code: LongInt); cdecl; external 'c' name 'exit';
procedure pthread_exit(Value: Pointer); cdecl; external 'c';
function printf(Form: PChar): LongInt; cdecl; varargs; external 'c';
function fork: LongInt; cdecl; external 'c';
function CSystem(Command: PChar): LongInt; cdecl; external 'c' name 'system';
function malloc(Size: SizeUInt): Pointer; cdecl; external 'c';
function memset(Target: Pointer; Value: LongInt; Size: SizeUInt): Pointer; cdecl; external 'c';
procedure qsort(Items: Pointer; Count, Size: SizeUInt; Compare: CodePointer); cdecl; external 'c';
function pthread_create(out Thread: PtrUInt; Attributes, Routine, Argument: Pointer): LongInt; cdecl; external 'c';
function pthread_join(Thread: PtrUInt; Value: Pointer): LongInt; cdecl; external 'c';

function Descend(Depth: Pointer): Pointer; cdecl;
begin
  Result := Descend(Depth + 1) + 1;
end;

function LeaveByC(Unused: Pointer): PtrInt;
begin
  Result := 0;
  pthread_exit(nil);
end;

function CompareBadly(Left, Right: PLongInt): LongInt; cdecl;
begin
  try
    Result := PLongInt(nil)^;
  except
    on EAccessViolation do
      Result := Left^ - Right^;
  end;
end;

var
  Thread: PtrUInt;
  Attempt: Integer;
  Numbers: array[0..2] of LongInt = (3, 1, 2);

begin
  case ParamStr(1) of
    'fault':
      try
        strlen(nil);
      except
        WriteLn('caught');
      end;
    'abort': CAbort;
    'exit':
      begin
        printf('half a line');
        CExit(7);
      end;
    'overflow':
      if pthread_create(Thread, nil, @Descend, nil) = 0 then
        pthread_join(Thread, nil);
    'pthread_exit': WaitForThreadTerminate(BeginThread(@LeaveByC), 0);
    'greed':
      repeat
        Thread := PtrUInt(malloc(1 shl 20));
        if Thread = 0 then
          Halt(3);
        memset(Pointer(Thread), 1, 1 shl 20);
      until False;
    'mistakes':
      begin
        for Attempt := 1 to 10 do
          if (LoadLibrary('libc.so.6') = NilHandle) or (LoadLibrary('libz.so.1') <> NilHandle) then
            Halt(1);
        qsort(@Numbers, Length(Numbers), SizeOf(LongInt), @CompareBadly);
        WriteLn(Numbers[0], Numbers[1], Numbers[2], ' ', fork, ' ', CSystem('true') <> 0);
      end;
  end;
end.
