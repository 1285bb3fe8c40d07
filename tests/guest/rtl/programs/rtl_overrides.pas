{ Calls the stock routines that Anoa replaces, so that each is in the image. }
program RtlOverrides;

uses
  BaseUnix, Hmac, Syscall, SysUtils, GuestChecks;

var
  Block: Pointer;
  Used: PtrUInt;
begin
  Check(Do_SysCall(syscall_nr_getpid) + Do_SysCall(syscall_nr_getpid, 0) + Do_SysCall(syscall_nr_getpid, 0, 0) +
    Do_SysCall(syscall_nr_getpid, 0, 0, 0) + Do_SysCall(syscall_nr_getpid, 0, 0, 0, 0) +
    Do_SysCall(syscall_nr_getpid, 0, 0, 0, 0, 0) + Do_SysCall(syscall_nr_getpid, 0, 0, 0, 0, 0, 0) = 7, 'each gate');
  Check(FpMmap(nil, 1, PROT_READ, MAP_PRIVATE, -1, 0) = MAP_FAILED, 'mmap needs a file');
  Randomize;
  CheckEqual(GetCPUCount, 1, 'the count of cores');
  Used := GetFPCHeapStatus.CurrHeapUsed;
  SysFreeMem(SysAllocMem(10));
  Block := SysGetMem(10);
  SysReAllocMem(Block, 100);
  Check((SysMemSize(Block) >= 100) and (GetFPCHeapStatus.CurrHeapUsed >= Used + 100), 'there is one heap');
  { RFC 2202, test case 6. }
  CheckEqual(HMACMD5(StringOfChar(#$AA, 80), 'Test Using Larger Than Block-Size Key - Hash Key First'),
    '6b1ab7fe4bd7bf8f0b62e6ce61b9d0cd', 'HMAC-MD5 with a long key');
  CheckEqual(HMACSHA1(StringOfChar(#$AA, 80), 'Test Using Larger Than Block-Size Key - Hash Key First'),
    'aa4ae5e15272d00e95705637ce8a3b55ed402112', 'HMAC-SHA1 with a long key');
  WriteLn('finished');
end.
