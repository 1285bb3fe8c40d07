{ Record locks behave as Linux's do, and leak nothing. They keep threads on two cores apart, and each sandbox is a
  process. The other calls that SQLite makes on its files are tried too. }
program FilesLocks;

uses
  SysUtils, BaseUnix, Syscall, Anoa.Cores, GuestChecks, IsolatedCalls, RandomLocks, Kernel.Fs.Vfs.RecordLocks,
  Kernel.Linux.RecordLocks, Kernel.Linux.Storage;

const
  Rounds = 200;

var
  Common, Counter: LongInt;

procedure LockAtRandom;
begin
  MakeRandomLocks('/tmp/locked');
  MakeRandomLocks('/share/locked');
end;

procedure Count(Unused: Pointer);
var
  Descriptor, Round, Seen: LongInt;
begin
  Descriptor := FpOpen('/share/counted', O_RDWR or O_CREAT, &644);
  for Round := 1 to Rounds do
  begin
    CheckEqual(Lock(Descriptor, AwaitLock + OfFile, WriteLock, 0, 1), 0, 'a wait for a lock');
    Seen := Counter;
    ThreadSwitch;
    Counter := Seen + 1;
    Lock(Descriptor, SetLock + OfFile, NoLock, 0, 0);
  end;
  FpClose(Descriptor);
end;

procedure CountOnAllCores;
var
  Threads: array[0..3] of TTask;
  Index: Integer;
begin
  for Index := 0 to High(Threads) do
    Threads[Index] := Spawn(Index mod CoreCount, @Count);
  for Index := 0 to High(Threads) do
    Threads[Index].Join;
  CheckEqual(Counter, Length(Threads) * Rounds, 'a lock keeps the others out');
end;

procedure ReachTheLimit;
var
  Descriptors: array[0..127] of LongInt;
  Index: Integer;
begin
  for Index := 0 to High(Descriptors) do
    Descriptors[Index] := FpOpen('/tmp/' + IntToStr(Index), O_RDWR or O_CREAT, &644);
  for Index := 0 to MaxRecordLocks - 1 do
    CheckEqual(Lock(Descriptors[Index mod 128], SetLock, WriteLock, Index, 3), 0, 'a lock within the limit');
  CheckEqual(Lock(Descriptors[0], SetLock, NoLock, 1, 1), ESysENOLCK, 'a split at the limit');
  CheckEqual(Lock(Descriptors[0], SetLock, NoLock, 0, 3), 0, 'unlocking at the limit');
  for Index in Descriptors do
    FpClose(Index);
end;

function Call(Number: PtrInt; A: PtrInt; B: PtrInt = 0; C: PtrInt = 0; D: PtrInt = 0): LongInt;
begin
  Result := Ord(Do_SysCall(Number, A, B, C, D) <> 0) * FpGetErrno;
end;

procedure UseStorage;
const
  Path: PChar = '/share/stored';
  Fallocate = 285;
var
  Descriptor: LongInt;
begin
  Descriptor := FpOpen(Path, O_RDWR or O_CREAT, &644);
  CheckEqual(Call(syscall_nr_truncate, PtrInt(Path), 77), 0, 'truncate');
  CheckEqual(Call(syscall_nr_truncate, PtrInt(PChar('/share')), 0), ESysEISDIR, 'truncate of a folder');
  CheckEqual(Call(syscall_nr_truncate, 1, 0), ESysEFAULT, 'truncate of a bad path');
  CheckEqual(Call(syscall_nr_fchmod, Descriptor, &600), 0, 'fchmod');
  CheckEqual(Call(syscall_nr_fchown, Descriptor), 0, 'fchown');
  CheckEqual(Call(Fallocate, Descriptor, 0, 0, 100), ESysEOPNOTSUPP, 'fallocate');
  CheckEqual(Call(syscall_nr_fdatasync, Descriptor), 0, 'fdatasync');
  FpClose(Descriptor);
  Descriptor := FpOpen('/share', O_RDONLY, 0);
  CheckEqual(Call(syscall_nr_fsync, Descriptor), 0, 'fsync of a folder');
  FpClose(Descriptor);
end;

procedure Handle;
begin
  CheckEqual(Lock(Common, SetLock, ReadLock, 0, 1), ESysEAGAIN, 'the program''s lock keeps a sandbox out');
  CheckEqual(Lock(Common, SetLock, WriteLock, 1, 1), 0, 'an earlier sandbox''s does not');
  if FpUnlink('/tmp/close') = 0 then
    FpClose(Common);
end;

procedure UseSandboxes;
var
  Round: Integer;
begin
  Common := FpOpen('/share/inherited', O_RDWR or O_CREAT, &644);
  Lock(Common, SetLock, WriteLock, 0, 1);
  StartIsolated(@Handle);
  for Round := 1 to 4 do
  begin
    if Round = 2 then
      FpSymlink('x', '/tmp/close');
    Check(RunIsolated, 'the handler returns');
    CheckEqual(Lock(Common, AwaitLock, WriteLock, 1, 1), 0, 'a sandbox''s locks end with it');
    Lock(Common, SetLock, NoLock, 1, 1);
  end;
end;

begin
  RunWithoutLeaks([@LockAtRandom]);
  CountOnAllCores;
  ReachTheLimit;
  UseStorage;
  UseSandboxes;
  WriteLn('finished');
end.
