{ Seeded calls with extreme numbers in every argument. None may stop a kernel that is built with range checks. }
program CallsExtremes;

{$assertions on}{$rangechecks off}{$overflowchecks off}

uses
  BaseUnix, Syscall, Anoa.Cores, GuestChecks, Kernel.Linux.Events, Kernel.Linux.Paths.At, Kernel.Linux.Resources,
  Kernel.Linux.Variants;

const
  { Free Pascal has no names for these. }
  Utimensat = 280;
  Eventfd2 = 290;
  Preadv = 295;
  Pwritev = 296;
  Prlimit = 302;
  Statx = 332;
  Faccessat2 = 439;
  { Those that could end the program, sleep for long, or take its descriptors or its memory away are left out. }
  Calls: array of Integer = (syscall_nr_read, syscall_nr_write, syscall_nr_pread64, syscall_nr_pwrite64,
    syscall_nr_readv, syscall_nr_writev, syscall_nr_lseek, syscall_nr_ftruncate, syscall_nr_fstat, syscall_nr_fstatfs,
    syscall_nr_getdents64, syscall_nr_ioctl, syscall_nr_flock, syscall_nr_fsync, syscall_nr_open, syscall_nr_access,
    syscall_nr_readlink, syscall_nr_chmod, syscall_nr_utime, syscall_nr_getcwd, syscall_nr_umask, syscall_nr_getrlimit,
    syscall_nr_clock_gettime, syscall_nr_clock_getres, syscall_nr_rt_sigaction, syscall_nr_rt_sigprocmask,
    syscall_nr_fcntl, syscall_nr_dup, syscall_nr_poll, syscall_nr_select, syscall_nr_ppoll, syscall_nr_newfstatat,
    syscall_nr_readlinkat, Utimensat, syscall_nr_getrusage, syscall_nr_rt_sigpending, Eventfd2, Preadv,
    Pwritev, Prlimit, Statx, Faccessat2);
  Numbers: array of Int64 = (0, 1, 2, 3, 5, 8, 64, 1025, 4096, $541B, High(LongInt), Low(LongInt), High(LongWord),
    -1, -2, Int64(1) shl 48 - 1, High(Int64), High(Int64) - 1, Low(Int64));
  LastDescriptor = 4095;

var
  { Room for the longest buffer that the numbers allow, short of those that run off the end. }
  Scratch: PInt64;

function Number: Int64;
begin
  Result := Numbers[Random(Length(Numbers))];
end;

procedure MakeCalls;
var
  Path: string;
  Firsts: array[0..4] of Int64;
  Pipe: TFilDes;
  Arguments: array[0..4] of Int64;
  Step, Index, Call: Integer;
begin
  Path := ParamStr(1) + '/file';
  Pipe := Default(TFilDes);
  Assert(FpPipe(Pipe) = 0);
  Firsts[0] := Pipe[0];
  Firsts[1] := Pipe[1];
  Firsts[2] := FpOpen(Path, O_RDWR or O_CREAT, &644);
  Firsts[3] := FpOpen(ParamStr(1), O_RDONLY, 0);
  Firsts[4] := Int64(PChar(Path));
  Scratch := FpMmap(nil, 65536, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0);
  for Step := 1 to 20000 do
  begin
    for Index := 0 to 7 do
      Scratch[Index] := Number;
    for Index := 0 to High(Arguments) do
      if Random(3) = 0 then
        Arguments[Index] := Int64(Scratch)
      else
        Arguments[Index] := Number;
    Call := Calls[Random(Length(Calls))];
    { The console's descriptors stay out of it. }
    if (Random(4) > 0) or (LongWord(Arguments[0]) <= StdErrorHandle) then
      Arguments[0] := Firsts[Random(Length(Firsts))];
    case Call of
      syscall_nr_poll:
        begin
          Arguments[0] := Int64(Scratch);
          Arguments[2] := 0;
        end;
      syscall_nr_select, syscall_nr_ppoll:
        begin
          Scratch[1000] := 0;
          Scratch[1001] := 0;
          Arguments[4] := Int64(@Scratch[1000]);
          if Call = syscall_nr_ppoll then
            Arguments[2] := Arguments[4];
        end;
      syscall_nr_read, syscall_nr_write, syscall_nr_readv, syscall_nr_writev:
        for Index in Pipe do
          FpFcntl(Index, F_SetFl, O_NONBLOCK);
      { These would write over the path, or make files with other names. }
      syscall_nr_getcwd, syscall_nr_rt_sigpending: Arguments[0] := Int64(Scratch);
      syscall_nr_open: Arguments[0] := Firsts[4];
    end;
    if (Call = syscall_nr_flock) and (LongWord(Arguments[0]) <> Firsts[2]) then
      Continue;
    Do_SysCall(Call, Arguments[0], Arguments[1], Arguments[2], Arguments[3], Arguments[4]);
  end;
  for Index := StdErrorHandle + 1 to LastDescriptor do
    FpClose(Index);
  Assert(FpUnlink(Path) = 0);
  FpMunmap(Scratch, 65536);
end;

procedure MakeCallsOnLastCore;
begin
  CallOn(CoreCount - 1, @MakeCalls);
end;

begin
  RandSeed := 1;
  RunWithoutLeaks([@MakeCallsOnLastCore]);
end.
