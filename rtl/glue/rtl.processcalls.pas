{ The system calls about the process. A guest is one process, number 1, run by root, and gets no signals. }
unit Rtl.ProcessCalls;

{$include anoa.inc}

interface

procedure RegisterProcessCalls;

implementation

uses
  BaseUnix, Syscall, Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Boot,
  Kernel.Boot.Launch, Kernel.Boot.Shutdown, Kernel.Mem.Pages, Kernel.Process.Descriptors, Kernel.Random,
  Rtl.SystemCalls;

{ Three stock routines that bypass the table, or give too little. These take their place at link time. }

procedure HaltProgram(Code: LongInt); public name 'SI_PRC_$$__FPC_PROC_HALTPROC$LONGINT';
begin
  ExitMachine(Code and $FF);
end;

procedure SeedRandom; public name 'SYSTEM_$$_RANDOMIZE';
begin
  FillRandom(RandSeed, SizeOf(RandSeed));
end;

function CountProcessors: LongWord; public name 'SYSTEM_$$_GETCPUCOUNT$$LONGWORD';
begin
  Result := CoreTotal;
end;

function ExitProcess(const Arguments: TCallArguments): PtrInt;
begin
  Result := Arguments[0] and $FF;
  ExitMachine(Result);
end;

function AnswerZero(const Arguments: TCallArguments): PtrInt;
begin
  Result := 0;
end;

function AnswerOne(const Arguments: TCallArguments): PtrInt;
begin
  Result := 1;
end;

function SetSignalAction(const Arguments: TCallArguments): PtrInt;
const
  KernelActionSize = 32;
begin
  if Arguments[2] <> 0 then
    FillChar(Pointer(Arguments[2])^, KernelActionSize, 0);
  Result := 0;
end;

function GetLimit(const Arguments: TCallArguments): PtrInt;
var
  Limit: PRLimit;
begin
  Limit := PRLimit(Arguments[1]);
  case Arguments[0] of
    RLIMIT_STACK: Limit^.rlim_cur := MainStackSize;
    RLIMIT_NOFILE: Limit^.rlim_cur := MaxDescriptors;
  else
    Limit^.rlim_cur := High(rlim_t);
  end;
  Limit^.rlim_max := Limit^.rlim_cur;
  Result := 0;
end;

{ Returns how much fitted. }
function CopyText(Text: PChar; var Target; Room: SizeInt): SizeInt;
begin
  Result := StrLen(Text);
  if Result > Room then
    Result := Room;
  Move(Text^, Target, Result);
end;

function GetNames(const Arguments: TCallArguments): PtrInt;
var
  Names: ^UtsName;
begin
  Names := Pointer(Arguments[0]);
  Names^ := Default(UtsName);
  CopyText('Anoa', Names^.Sysname, High(Names^.Sysname));
  CopyText(HostName, Names^.Nodename, High(Names^.Nodename));
  CopyText('x86_64', Names^.Machine, High(Names^.Machine));
  Result := 0;
end;

{ ParamStr(0) comes from this link, and must start with a slash. }
function ReadLink(const Arguments: TCallArguments): PtrInt;
const
  OwnImage = '/proc/self/exe'#0;
var
  Target: PChar;
begin
  if CompareChar0(PChar(Arguments[0])^, PChar(OwnImage)^, Length(OwnImage)) <> 0 then
    Exit(-ESysENOENT);
  if Arguments[2] <= 0 then
    Exit(-ESysEINVAL);
  Target := PChar(Arguments[1]);
  Target^ := '/';
  Result := Ord(ProgramName^ <> '/');
  Inc(Result, CopyText(ProgramName, Target[Result], Arguments[2] - Result));
end;

function GetSystemInformation(const Arguments: TCallArguments): PtrInt;
type
  TInformation = record
    UptimeSeconds: Int64;
    Loads: array[1..3] of QWord;
    TotalRam, FreeRam: QWord;
    Unused: array[1..7] of QWord;
    MemoryUnit: DWord;
  end;
var
  Information: ^TInformation;
begin
  Information := Pointer(Arguments[0]);
  Information^ := Default(TInformation);
  Information^.UptimeSeconds := MonotonicNow div Second;
  Information^.TotalRam := PageTotal * PageSize;
  Information^.FreeRam := FreePageTotal * PageSize;
  Information^.MemoryUnit := 1;
  Result := 0;
end;

function GetRandom(const Arguments: TCallArguments): PtrInt;
begin
  FillRandom(Pointer(Arguments[0])^, Arguments[1]);
  Result := Arguments[1];
end;

procedure RegisterProcessCalls;
const
  GetRandomNumber = 318;
  { ioctl only until the descriptors are set up: the system unit asks whether its output is a terminal. }
  Succeeding: array[1..9] of Word = (syscall_nr_getuid, syscall_nr_geteuid, syscall_nr_getgid, syscall_nr_getegid,
    syscall_nr_getppid, syscall_nr_rt_sigprocmask, syscall_nr_sigaltstack, syscall_nr_madvise, syscall_nr_ioctl);
var
  Number: Word;
begin
  for Number in Succeeding do
    RegisterSystemCall(Number, @AnswerZero);
  RegisterSystemCall(syscall_nr_getpid, @AnswerOne);
  RegisterSystemCall(syscall_nr_exit, @ExitProcess);
  RegisterSystemCall(syscall_nr_exit_group, @ExitProcess);
  RegisterSystemCall(syscall_nr_rt_sigaction, @SetSignalAction);
  RegisterSystemCall(syscall_nr_getrlimit, @GetLimit);
  RegisterSystemCall(syscall_nr_sysinfo, @GetSystemInformation);
  RegisterSystemCall(syscall_nr_uname, @GetNames);
  RegisterSystemCall(syscall_nr_readlink, @ReadLink);
  RegisterSystemCall(GetRandomNumber, @GetRandom);
end;

end.
