{ Short ways to map and to touch memory. }
unit Mapped;

{$mode objfpc}{$H+}

interface

uses
  BaseUnix;

const
  Page = 4096;
  ReadWrite = PROT_READ or PROT_WRITE;

function Map(Size: SizeInt; Protection: LongInt = ReadWrite; Flags: LongInt = MAP_PRIVATE): PByte;
{ These give 0 or an errno. }
function Protect(Address: Pointer; Size: SizeInt; Protection: LongInt): LongInt;
function Advise(Address: Pointer; Size: SizeInt; Advice: LongInt): LongInt;
function CanWrite(Address: PByte): Boolean;

implementation

uses
  SysUtils, Syscall, GuestChecks;

function Map(Size: SizeInt; Protection, Flags: LongInt): PByte;
begin
  Result := FpMmap(nil, Size, Protection, Flags or MAP_ANONYMOUS, -1, 0);
  Check(Result <> MAP_FAILED, 'mmap succeeds');
end;

function ErrnoOf(Answer: PtrInt): LongInt;
begin
  Result := Ord(Answer <> 0) * FpGetErrno;
end;

function Protect(Address: Pointer; Size: SizeInt; Protection: LongInt): LongInt;
begin
  Result := ErrnoOf(Do_SysCall(syscall_nr_mprotect, PtrInt(Address), Size, Protection));
end;

function Advise(Address: Pointer; Size: SizeInt; Advice: LongInt): LongInt;
begin
  Result := ErrnoOf(Do_SysCall(syscall_nr_madvise, PtrInt(Address), Size, Advice));
end;

function CanWrite(Address: PByte): Boolean;
begin
  try
    InterlockedExchangeAdd(PLongInt(Address)^, 0);
    Result := True;
  except
    on EAccessViolation do
      Result := False;
  end;
end;

end.
