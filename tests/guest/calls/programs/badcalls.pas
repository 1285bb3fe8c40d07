{ Makes each system call that takes a pointer with each kind of bad pointer and length, and prints the results:
  call | what it works on | argument | kind | result. It runs on Linux too. }
unit BadCalls;

{$mode objfpc}{$H+}{$assertions on}{$rangechecks off}{$overflowchecks off}

interface

type
  TPlace = (OnLinux, InGuest, InSandbox);
  { Memory that ends where nothing is mapped. }
  TRegion = (Mapping, Block, Globals, Stack);

var
  { Nil for a region that is not to be tried. The mapping is this unit's own. }
  EndOf: array[TRegion] of PByte;

procedure TryFileCalls(APlace: TPlace; const Path: string);
procedure TrySocketCalls(APlace: TPlace; const Path: string);

implementation

uses
  BaseUnix, Sockets, Syscall, SysUtils, CallFixtures;

type
  { The kernel reads Input and Text, and writes Output. Parts is an iovec whose only part is Input or Output. }
  TRole = (Plain, Descriptor, Count, Input, Text, Output, InputParts, OutputParts);
  TArgument = record
    Role: TRole;
    Value: Int64;
    { What a pointer leads to in a good call. }
    Bytes: RawByteString;
    MayBeNil: Boolean;
  end;

const
  PageSize = 4096;
  MappingSize = 16 * PageSize;
  ReadOnlyZeroes: PChar = #0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0#0;
  RegionNames: array[TRegion] of string = ('a mapping', 'a block', 'the globals', 'the stack');

var
  Place: TPlace;
  WithSockets: Boolean;
  { A page that cannot be written, pages that can, a page that cannot even be read, and a hole. }
  Pages: PByte;

function Argument(Role: TRole; Value: Int64; const Bytes: RawByteString = ''): TArgument;
begin
  Result.Role := Role;
  Result.Value := Value;
  Result.Bytes := Bytes;
  Result.MayBeNil := False;
end;

operator :=(Value: Int64): TArgument;
begin
  Result := Argument(Plain, Value);
end;

operator :=(Fixture: TFixture): TArgument;
begin
  Result := Argument(Descriptor, Ord(Fixture));
end;

function BytesOf(const Value; Size: SizeInt): RawByteString;
begin
  SetString(Result, PChar(@Value), Size);
end;

function Source(Size: SizeInt): TArgument;
begin
  Result := Argument(Input, 0, StringOfChar(#0, Size));
end;

function Source(const Value; Size: SizeInt): TArgument;
begin
  Result := Argument(Input, 0, BytesOf(Value, Size));
end;

function Target(Size: SizeInt): TArgument;
begin
  Result := Argument(Output, 0, StringOfChar(#0, Size));
end;

function Target(const Value; Size: SizeInt): TArgument;
begin
  Result := Argument(Output, 0, BytesOf(Value, Size));
end;

function SizeIn(Size: LongInt): TArgument;
begin
  Result := Target(Size, SizeOf(Size));
end;

function Parts(Role: TRole; Size: SizeInt): TArgument;
begin
  Result := Argument(Role, 0, StringOfChar(#0, Size));
end;

function Path(const Name: string): TArgument;
begin
  Result := Argument(Text, 0, Root + '/' + Name + #0);
end;

{ The length of the buffer before it. }
function Counted(Value: Int64): TArgument;
begin
  Result := Argument(Count, Value);
end;

function Optional(const Pointer: TArgument): TArgument;
begin
  Result := Pointer;
  Result.MayBeNil := True;
end;

procedure Row(const Title: string; Number: Integer; const Arguments: array of TArgument);
var
  Values: array[0..5] of TSysParam;
  Buffers: array[0..5] of RawByteString;
  Part: TIoVec;

  procedure MakeGood;
  var
    Index: Integer;
  begin
    for Index := 0 to High(Arguments) do
    begin
      Buffers[Index] := Arguments[Index].Bytes;
      UniqueString(Buffers[Index]);
      case Arguments[Index].Role of
        Plain, Count: Values[Index] := Arguments[Index].Value;
        { The upper half of a 32-bit argument's register means nothing. }
        Descriptor: Values[Index] := Descriptors[TFixture(Arguments[Index].Value)] + Int64($1234) shl 32;
        Input, Text, Output: Values[Index] := TSysParam(Buffers[Index]);
      else
        Part.iov_base := Pointer(Buffers[Index]);
        Part.iov_len := Length(Buffers[Index]);
        Values[Index] := TSysParam(@Part);
      end;
    end;
  end;

  function Call: Int64;
  begin
    Result := Do_SysCall(Number, Values[0], Values[1], Values[2], Values[3], Values[4], Values[5]);
    if Result = -1 then
      Result := -FpGetErrno;
  end;

  procedure Attempt(Index: Integer; const Kind: string; var Spoiled: TSysParam; Bad: TSysParam);
  begin
    MakeGood;
    Spoiled := Bad;
    WriteLn(Title, ' | ', Index, ' | ', Kind, ' | ', Call);
    { Linux keeps what a call has done before the fault. }
    if Place = OnLinux then
    begin
      CloseFixtures;
      OpenFixtures(WithSockets);
    end;
  end;

  procedure SpoilPointer(Index: Integer; const Prefix: string; var Spoiled: TSysParam; Role: TRole; Size: SizeInt);
  var
    Region: TRegion;
    Start: Pointer;
  begin
    if not Arguments[Index].MayBeNil then
      Attempt(Index, Prefix + 'nil', Spoiled, 0);
    Attempt(Index, Prefix + 'near nil', Spoiled, 16);
    Attempt(Index, Prefix + 'wild', Spoiled, $123456789000);
    Attempt(Index, Prefix + 'not canonical', Spoiled, $0123456789ABC000);
    Attempt(Index, Prefix + 'wraps around', Spoiled, -2);
    Attempt(Index, Prefix + 'protected', Spoiled, TSysParam(PtrUInt(EndOf[Mapping])));
    Attempt(Index, Prefix + 'unmapped', Spoiled, TSysParam(PtrUInt(EndOf[Mapping] + PageSize)));
    if Role = Output then
    begin
      Attempt(Index, Prefix + 'a constant', Spoiled, TSysParam(PtrUInt(ReadOnlyZeroes)));
      Attempt(Index, Prefix + 'read-only', Spoiled, TSysParam(PtrUInt(Pages)));
    end;
    for Region in TRegion do
      { Only the mapping can be filled with a text that has no end. }
      if (EndOf[Region] <> nil) and ((Role <> Text) or (Region = Mapping)) then
      begin
        FillChar(EndOf[Mapping][-MappingSize], MappingSize, Ord(Role = Text) * Ord('/'));
        Start := EndOf[Region] - Size div 2 mod 9000;
        Attempt(Index, Prefix + 'past ' + RegionNames[Region], Spoiled, TSysParam(PtrUInt(Start)));
      end;
  end;

  procedure SpoilCount(Index: Integer; const Prefix: string; var Spoiled: TSysParam);
  begin
    Attempt(Index, Prefix + 'negative', Spoiled, -1);
    Attempt(Index, Prefix + 'lowest', Spoiled, Low(Int64) + Low(LongInt) and $FFFFFFFF);
    { Linux cuts a part short without a look at where it ends, and then overwrites the heap. }
    if (Place <> OnLinux) or (Prefix = '') then
      Attempt(Index, Prefix + 'highest', Spoiled, High(Int64));
  end;

const
  PartRoles: array[InputParts..OutputParts] of TRole = (Input, Output);
var
  Index: Integer;
  Role: TRole;
begin
  FillChar(Values, SizeOf(Values), 0);
  OpenFixtures(WithSockets);
  for Index := 0 to High(Arguments) do
  begin
    Role := Arguments[Index].Role;
    case Role of
      Count: SpoilCount(Index, '', Values[Index]);
      Input, Text, Output: SpoilPointer(Index, '', Values[Index], Role, Length(Arguments[Index].Bytes));
      InputParts, OutputParts:
        begin
          SpoilPointer(Index, '', Values[Index], Input, SizeOf(Part));
          SpoilPointer(Index, 'part ', TSysParam(Part.iov_base), PartRoles[Role], Length(Arguments[Index].Bytes));
          SpoilCount(Index, 'part ', TSysParam(Part.iov_len));
        end;
    end;
  end;
  CheckFixtures;
  CloseFixtures;
  OpenFixtures(WithSockets);
  MakeGood;
  Assert(Call >= 0, Title + ' succeeds with good arguments');
  CloseFixtures;
end;

procedure TryTransfers;
const
  Small = 200;
  { Several pages, and several messages to a share. }
  Large = 200000;
begin
  Row('read | file', syscall_nr_read, [DataFile, Target(Small), Counted(Small)]);
  Row('read | file, much', syscall_nr_read, [DataFile, Target(Large), Large]);
  Row('read | pipe', syscall_nr_read, [PipeReader, Target(Small), Counted(Small)]);
  Row('read | zero', syscall_nr_read, [ZeroDevice, Target(Small), Counted(Small)]);
  Row('read | random', syscall_nr_read, [RandomDevice, Target(Small), Counted(Small)]);
  Row('read | uuid', syscall_nr_read, [UuidFile, Target(36), Counted(36)]);
  Row('write | file', syscall_nr_write, [DataFile, Source(Small), Counted(Small)]);
  Row('write | file, much', syscall_nr_write, [DataFile, Source(Large), Large]);
  Row('write | appended', syscall_nr_write, [AppendedFile, Source(Small), Counted(Small)]);
  Row('write | pipe', syscall_nr_write, [PipeWriter, Source(Small), Counted(Small)]);
  Row('write | pipe, much', syscall_nr_write, [PipeWriter, Source(17000), 17000]);
  Row('write | console', syscall_nr_write, [StdErrorHandle, Source(PChar('console'#10)^, 8), Counted(8)]);
  Row('write | device', syscall_nr_write, [ConsoleDevice, Source(PChar('device'#10)^, 7), Counted(7)]);
  Row('pread64 | file', syscall_nr_pread64, [DataFile, Target(Large), Counted(Large), 1]);
  Row('pwrite64 | file', syscall_nr_pwrite64, [DataFile, Source(Large), Counted(Large), 1]);
  Row('readv | file', syscall_nr_readv, [DataFile, Parts(OutputParts, Small), Counted(1)]);
  Row('readv | pipe', syscall_nr_readv, [PipeReader, Parts(OutputParts, Small), Counted(1)]);
  Row('writev | file', syscall_nr_writev, [DataFile, Parts(InputParts, Small), Counted(1)]);
  Row('writev | pipe', syscall_nr_writev, [PipeWriter, Parts(InputParts, Small), Counted(1)]);
end;

procedure TryDescriptors;
const
  TCGETS = $5401;
  FIONREAD = $541B;
  FIONBIO = $5421;
var
  Request: TPollFd;
  Writers: QWord;
begin
  Row('fstat | file', syscall_nr_fstat, [DataFile, Target(SizeOf(TStat))]);
  Row('fstat | pipe', syscall_nr_fstat, [PipeReader, Target(SizeOf(TStat))]);
  Row('fstatfs | file', syscall_nr_fstatfs, [DataFile, Target(120)]);
  Row('getdents64 | folder', syscall_nr_getdents64, [Folder, Target(40), 40]);
  Row('pipe | ', syscall_nr_pipe, [Target(8)]);
  Row('fcntl | F_GETLK', syscall_nr_fcntl, [DataFile, F_GetLk, Target(32)]);
  Row('fcntl | F_SETLK', syscall_nr_fcntl, [DataFile, F_SetLk, Source(32)]);
  Row('fcntl | F_SETLKW', syscall_nr_fcntl, [DataFile, F_SetLkW, Source(32)]);
  Row('ioctl | FIONREAD', syscall_nr_ioctl, [PipeReader, FIONREAD, Target(4)]);
  Row('ioctl | FIONBIO', syscall_nr_ioctl, [PipeReader, FIONBIO, Source(4)]);
  if Place <> OnLinux then
    Row('ioctl | TCGETS', syscall_nr_ioctl, [StdOutputHandle, TCGETS, Target(36)]);
  Request.fd := StdOutputHandle;
  Request.events := POLLOUT;
  Row('poll | ', syscall_nr_poll, [Target(Request, SizeOf(Request)), Counted(1), 0]);
  Writers := 1 shl StdOutputHandle;
  Row('select | ', syscall_nr_select, [Counted(64), Optional(Target(8)), Optional(Target(Writers, 8)),
    Optional(Target(8)), Optional(Source(16))]);
end;

procedure TryPaths;
var
  Before: string;
begin
  Row('open | new', syscall_nr_open, [Path('new'), O_CREAT, &644]);
  Row('stat | ', syscall_nr_stat, [Path('file'), Target(SizeOf(TStat))]);
  Row('lstat | ', syscall_nr_lstat, [Path('link'), Target(SizeOf(TStat))]);
  Row('statfs | ', syscall_nr_statfs, [Path('file'), Target(120)]);
  Row('access | ', syscall_nr_access, [Path('file'), R_OK]);
  Row('readlink | ', syscall_nr_readlink, [Path('link'), Target(20), Counted(20)]);
  Row('chmod | ', syscall_nr_chmod, [Path('file'), &600]);
  Row('chown | ', syscall_nr_chown, [Path('file'), -1, -1]);
  Row('utime | ', syscall_nr_utime, [Path('file'), Optional(Source(16))]);
  Row('mkdir | ', syscall_nr_mkdir, [Path('new'), &755]);
  Row('rmdir | ', syscall_nr_rmdir, [Path('folder')]);
  Row('unlink | ', syscall_nr_unlink, [Path('link')]);
  Row('rename | ', syscall_nr_rename, [Path('link'), Path('new')]);
  Row('link | ', syscall_nr_link, [Path('file'), Path('new')]);
  Row('symlink | ', syscall_nr_symlink, [Path('file'), Path('new')]);
  Before := GetCurrentDir;
  Row('getcwd | ', syscall_nr_getcwd, [Target(Length(Before) + 1), Length(Before) + 1]);
  if Place <> InSandbox then
  begin
    Row('chdir | ', syscall_nr_chdir, [Path('folder')]);
    ChDir(Before);
  end;
end;

procedure TryTheRest;
const
  GetRandomNumber = 318;
  Disabled: array[0..2] of Int64 = (0, 2, 0);
begin
  Row('clock_gettime | ', syscall_nr_clock_gettime, [1, Target(16)]);
  Row('clock_getres | ', syscall_nr_clock_getres, [1, Optional(Target(16))]);
  Row('gettimeofday | ', syscall_nr_gettimeofday, [Optional(Target(16)), Optional(Target(8))]);
  Row('time | ', syscall_nr_time, [Optional(Target(8))]);
  Row('times | ', syscall_nr_times, [Optional(Target(32))]);
  Row('nanosleep | ', syscall_nr_nanosleep, [Source(16), 0]);
  Row('getrlimit | ', syscall_nr_getrlimit, [RLIMIT_NOFILE, Target(16)]);
  Row('uname | ', syscall_nr_uname, [Target(390)]);
  Row('sysinfo | ', syscall_nr_sysinfo, [Target(112)]);
  Row('getrandom | ', GetRandomNumber, [Target(200), 200, 0]);
  Row('rt_sigaction | ', syscall_nr_rt_sigaction, [SIGUSR1, Optional(Source(32)), Optional(Target(32)), Counted(8)]);
  Row('rt_sigprocmask | ', syscall_nr_rt_sigprocmask, [0, Optional(Source(8)), Optional(Target(8)), Counted(8)]);
  Row('sigaltstack | ', syscall_nr_sigaltstack, [Optional(Source(Disabled, 24)), Optional(Target(24))]);
end;

procedure TrySockets;
const
  Small = 200;
  Anywhere: array[0..7] of Word = (AF_INET, 0, $007F, $0100, 0, 0, 0, 0);
  Discard: array[0..7] of Word = (AF_INET, $0900, $007F, $0100, 0, 0, 0, 0);
begin
  Row('read | tcp', syscall_nr_read, [Server, Target(Small), Counted(Small)]);
  Row('read | udp', syscall_nr_read, [Datagrams, Target(Small), Counted(Small)]);
  Row('write | tcp', syscall_nr_write, [Client, Source(Small), Counted(Small)]);
  Row('write | tcp, much', syscall_nr_write, [Client, Source(17000), 17000]);
  Row('write | udp', syscall_nr_write, [Datagrams, Source(Small), Counted(Small)]);
  Row('recvfrom | tcp', syscall_nr_recvfrom, [Server, Target(Small), Small, 0, 0, 0]);
  Row('recvfrom | udp', syscall_nr_recvfrom, [Datagrams, Target(Small), Small, 0, Optional(Target(16)), SizeIn(16)]);
  Row('sendto | tcp', syscall_nr_sendto, [Client, Source(Small), Small, 0, 0, 0]);
  Row('sendto | udp', syscall_nr_sendto, [Datagrams, Source(Small), Small, 0, Optional(Source(Discard, 16)),
    Counted(16)]);
  Row('bind | ', syscall_nr_bind, [FreshSocket, Source(Anywhere, 16), Counted(16)]);
  Row('connect | ', syscall_nr_connect, [Datagrams, Source(Discard, 16), Counted(16)]);
  Row('accept | ', syscall_nr_accept, [Listener, Optional(Target(16)), SizeIn(16)]);
  Row('getsockname | ', syscall_nr_getsockname, [Client, Target(16), SizeIn(16)]);
  Row('getpeername | ', syscall_nr_getpeername, [Client, Target(16), SizeIn(16)]);
  Row('setsockopt | ', syscall_nr_setsockopt, [Client, SOL_SOCKET, SO_RCVTIMEO, Source(16), Counted(16)]);
  Row('getsockopt | ', syscall_nr_getsockopt, [Client, SOL_SOCKET, SO_TYPE, Target(4), SizeIn(4)]);
end;

procedure TryAll(const Subjects: array of TProcedure; const Path: string);
var
  Subject: TProcedure;
begin
  Pages := FpMmap(nil, MappingSize + 3 * PageSize, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0);
  EndOf[Mapping] := Pages + PageSize + MappingSize;
  Assert((FpMprotect(Pages, PageSize, PROT_READ) = 0) and (FpMprotect(EndOf[Mapping], PageSize, PROT_NONE) = 0));
  Assert(FpMunmap(EndOf[Mapping] + PageSize, PageSize) = 0);
  MakeRoot(Path);
  for Subject in Subjects do
    Subject();
  RemoveRoot;
  Root := '';
  FpMunmap(Pages, MappingSize + 2 * PageSize);
end;

procedure TryFileCalls(APlace: TPlace; const Path: string);
begin
  Place := APlace;
  WithSockets := False;
  TryAll([@TryTransfers, @TryDescriptors, @TryPaths, @TryTheRest], Path);
end;

procedure TrySocketCalls(APlace: TPlace; const Path: string);
begin
  Place := APlace;
  WithSockets := True;
  TryAll([@TrySockets], Path);
end;

end.
