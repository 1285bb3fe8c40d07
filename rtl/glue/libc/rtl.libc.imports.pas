{ What the glue calls in glibc. It names no library, since the builder takes that as a sign that the program needs one. }
unit Rtl.Libc.Imports;

{$include anoa.inc}

interface

uses
  Kernel.Arch.Context;

const
  RTLD_DEFAULT = nil;
  RTLD_NEXT = Pointer(-1);

type
  TThreadAttributes = array[0..6] of QWord;
  TCreateThread = function(Thread: PPtrUInt; Attributes: Pointer; Routine: TCRoutine; Argument: Pointer): LongInt; cdecl;

function __libc_start_main(Main: CodePointer; Count: LongInt; Arguments: PPChar; Unused, AlsoUnused: Pointer;
  LoaderFinalizer: CodePointer; StackEnd: Pointer): LongInt; cdecl; external;
procedure __cxa_finalize(Module: Pointer); cdecl; external;
function dlsym(Handle: Pointer; Name: PChar): Pointer; cdecl; external;

function setvbuf(Stream, Buffer: Pointer; Mode: LongInt; Size: SizeUInt): LongInt; cdecl; external;
function fcloseall: LongInt; cdecl; external;

function iconv_open(Target, Source: PChar): Pointer; cdecl; external;

function mallopt(Parameter, Value: LongInt): LongInt; cdecl; external;
function malloc_trim(Kept: SizeUInt): LongInt; cdecl; external;

procedure srandom(Seed: LongWord); cdecl; external;
function seed48(Seed: Pointer): Pointer; cdecl; external;

function pthread_self: PtrUInt; cdecl; external;
function pthread_detach(Thread: PtrUInt): LongInt; cdecl; external;
function pthread_attr_init(out Attributes: TThreadAttributes): LongInt; cdecl; external;
function pthread_attr_setstacksize(var Attributes: TThreadAttributes; Size: SizeUInt): LongInt; cdecl; external;
function pthread_attr_setstack(var Attributes: TThreadAttributes; Start: Pointer; Size: SizeUInt): LongInt; cdecl;
  external;
function pthread_attr_setdetachstate(var Attributes: TThreadAttributes; State: LongInt): LongInt; cdecl; external;

implementation

end.
